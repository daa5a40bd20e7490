#include <gtest/gtest.h>

#include "fails_with.h"
#include "ingest/kafka/position.h"

namespace fulmar::ingest::kafka {
namespace {

using sql::Offsets;
using sql::StreamDefinition;
using sql::StreamProgress;
using sql::TopicEnd;

TopicExtent ThreePartitions() { return {"id", {{0, 10}, {1, 0}, {2, 0}}, {{0, 20}, {1, 5}, {2, 7}}}; }

TEST(StreamPosition, ResetsOnlyThePartitionsThatLostTheirPlace) {
  const sql::TopicPosition stored{"id", {{0, 9}, {1, 3}}};
  const Resumption resumption = Resume(stored, ThreePartitions(), {.reset = TopicEnd::kLatest});
  EXPECT_EQ(resumption.position.offsets, (Offsets{{0, 20}, {1, 3}, {2, 0}}));
  EXPECT_NE(resumption.loss.find("offset 9 of partition 0"), std::string::npos);
}

TEST(StreamPosition, KeepsAPlaceAtEitherEnd) {
  const sql::TopicPosition stored{"id", {{0, 10}, {1, 5}, {2, 0}}};
  const Resumption resumption = Resume(stored, ThreePartitions(), {});
  EXPECT_EQ(resumption.position, stored);
  EXPECT_EQ(resumption.loss, "");
}

TEST(StreamPosition, RefusesAPlacePastTheEnd) {
  EXPECT_TRUE(
      FailsWith(sqlstate::kWrongState, "past the end", [] { Resume({"id", {{0, 21}}}, ThreePartitions(), {}); }));
}

TEST(StreamState, ReadsProgressOfVersionOne) {
  const std::string stored = R"({"version":1,"id":"a","rewinds":2,"topic_id":"t","offsets":[[0,5],[1,6]],)"
                             R"("messages":11,"rows":9,"errors":1,"tombstones":1})";
  const StreamProgress progress = StreamProgress::Decode(stored, {.id = "a", .rewinds = 2});
  EXPECT_EQ(progress.position, (sql::TopicPosition{"t", {{0, 5}, {1, 6}}}));
  EXPECT_EQ(progress.rows, 9);
}

TEST(StreamState, RefusesANewerVersion) {
  EXPECT_TRUE(FailsWith(sqlstate::kUnsupported, "has version 2", [] { StreamDefinition::Decode(R"({"version":2})"); }));
  EXPECT_TRUE(
      FailsWith(sqlstate::kUnsupported, "has version 2", [] { StreamProgress::Decode(R"({"version":2})", {}); }));
}

}  // namespace
}  // namespace fulmar::ingest::kafka
