#include <gtest/gtest.h>

#include "copy/distcp/arguments.h"
#include "copy/distcp/exit_code.h"
#include "copy/distcp/job_rules.h"
#include "copy/distcp/snapshot_plan.h"

namespace fulmar::copy::distcp {
namespace {

using Names = std::vector<std::string>;
using Kind = store::SnapshotChange::Kind;

Options Parse(Names arguments) {
  arguments.insert(arguments.begin(), {"-fs", "hdfs://lake", "-Dfulmar.distcp.home=/user/ann"});
  return ParseArguments(arguments);
}

TEST(DistcpArguments, ResolvesPathsAsHadoopDoes) {
  const Options options = Parse({"/a//b/", "c/../d", "hdfs:///e", "file:/f", "s3a://bucket/g", "hdfs://other:8020"});
  Names sources;
  for (const store::Url& url : options.sources) sources.push_back(Qualified(url));
  EXPECT_EQ(sources,
            (Names{"hdfs://lake/a/b", "hdfs://lake/user/ann/d", "hdfs://lake/e", "file:/f", "s3a://bucket/g"}));
  EXPECT_EQ(Qualified(options.target), "hdfs://other:8020/");
}

TEST(DistcpArguments, NeedsNoDefaultFileSystemForWholeUrls) {
  EXPECT_NO_THROW(Parse({"-Dfs.defaultFS=viewfs://all", "hdfs://a/x", "hdfs://b/x"}));
  EXPECT_THROW(Parse({"-Dfs.defaultFS=viewfs://all", "/x", "hdfs://b/x"}), Error);
}

TEST(DistcpArguments, TakesTheFirstOfAFlagAndTheLastOfAProperty) {
  const Options options = Parse({"-m", "3", "-m4", "-Da=1", "-D", "a=2=3", "-pUg", "-p", "--", "-a", "b"});
  EXPECT_EQ(options.maps, 3U);
  EXPECT_EQ(options.properties.at("a"), "2=3");
  EXPECT_EQ(options.preserved, "ug");
  EXPECT_EQ(options.sources.front().path, "/user/ann/-a");
}

TEST(DistcpBandwidth, IsThatOfAllTheMapsThatDistCpWouldStart) {
  const Options options = Parse({"-bandwidth", "0.5", "-m", "4", "a", "b"});
  const Placed file;
  const Placed folder{.source = {.status = {.kind = store::FileKind::kFolder}}};
  EXPECT_EQ(JobBandwidth(options, {.sources = {file}}), 1 << 19);
  EXPECT_EQ(JobBandwidth(options, {.sources = std::vector(9, file)}), 4 << 19);
  EXPECT_EQ(JobBandwidth(options, {.sources = {folder}}), 4 << 19);
}

TEST(JavaPattern, MatchesWholeTextsInJavasDialect) {
  EXPECT_TRUE(JavaPattern("a|ab").Matches("ab"));
  EXPECT_FALSE(JavaPattern("a").Matches("ab"));
  EXPECT_FALSE(JavaPattern("a.b").Matches("a\rb"));
  EXPECT_FALSE(JavaPattern("a").Matches("a\xff"));
  EXPECT_TRUE(JavaPattern("[a[0-9]\\p{Upper}]+\\P{Alpha}").Matches("a7Zé"));
  EXPECT_TRUE(JavaPattern("\\p{IsAlphabetic}\\Q\\u0041\\E\\\\u").Matches("é\\u0041\\u"));
  EXPECT_THROW(JavaPattern("\\p{javaLowerCase}"), Error);
}

TEST(SnapshotPlan, NamesChangesByTheNearestRename) {
  const std::vector<store::SnapshotChange> changes{
      {Kind::kModify, ""},     {Kind::kRename, "a", "b"}, {Kind::kRename, "a/in", "out"}, {Kind::kCreate, "a"},
      {Kind::kCreate, "a/in"}, {Kind::kModify, "a/in/x"}, {Kind::kDelete, "a/gone"}};
  SnapshotRules rules{.is_excluded = [](const auto&) { return false; }, .is_present = [](const auto&) { return true; }};
  const SnapshotPlan forward = PlanSnapshotChanges(changes, rules);
  EXPECT_EQ(forward.created, (Names{"/a", "/b/in"}));
  EXPECT_EQ(forward.modified, Names{"/out/x"});
  EXPECT_EQ(forward.removed, Names{"/a/gone"});

  rules.is_reversed = true;
  const SnapshotPlan back = PlanSnapshotChanges(changes, rules);
  EXPECT_EQ(back.moves, (std::vector<SnapshotPlan::Move>{{"/b", "/a"}, {"/out", "/a/in"}}));
  EXPECT_EQ(back.removed, forward.created);
  EXPECT_EQ(back.created, forward.removed);
  EXPECT_EQ(back.modified, Names{"/a/in/x"});
}

}  // namespace
}  // namespace fulmar::copy::distcp
