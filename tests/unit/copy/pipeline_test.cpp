#include "copy/pipeline.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <future>
#include <latch>
#include <mutex>
#include <set>

#include "fails_with.h"
#include "hooked_disk.h"
#include "temporary_folder.h"

namespace fulmar::copy {
namespace {

namespace fs = std::filesystem;
using Tree = std::map<std::string, std::string>;

const std::string kLong(3000, 'a');

void Write(const fs::path& root, const Tree& tree) {
  for (const auto& [name, bytes] : tree) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << bytes;
  }
}

Tree Read(const fs::path& root) {
  Tree tree;
  for (const auto& entry : fs::recursive_directory_iterator(root)) {
    if (!entry.is_regular_file()) continue;
    std::ifstream file(entry.path());
    std::getline(file, tree[entry.path().lexically_relative(root).string()], '\0');
  }
  return tree;
}

class PipelineTest : public testing::Test {
 protected:
  PipelineTest() {
    job_.target = store::ParseUrl(target_.string());
    job_.roots = {{store::ParseUrl(source_.string()), job_.target.path}};
    job_.preserve.modified_time = true;
    runtime_.retry.first_pause = std::chrono::milliseconds(0);
    runtime_.open = [this](const store::Url&, const store::FileSystemOptions&) { return disk_; };
  }

  Summary Copy() { return Pipeline(job_, runtime_).Run(); }
  testing::AssertionResult Fails(SqlState state, std::string_view text) {
    return FailsWith(state, text, [&] { Copy(); });
  }

  // Hooks run one at a time.
  void On(std::string step, std::function<void(const std::string& path)> action) {
    hook_ = [step = std::move(step), action = std::move(action)](std::string_view now, const std::string& path) {
      if (now == step) action(path);
    };
  }
  void Once(std::string step, std::function<void(const std::string& path)> action) {
    On(std::move(step), [action = std::move(action), is_done = false](const std::string& path) mutable {
      if (!std::exchange(is_done, true)) action(path);
    });
  }
  void FailAt(std::string step, const fs::path& where, SqlState state) {
    On(std::move(step), [=](const std::string& path) {
      if (path.starts_with(where.string())) throw Error(state, "injected");
    });
  }

  const TemporaryFolder folder_;
  const fs::path source_ = folder_.Path() / "source";
  const fs::path target_ = folder_.Path() / "target";
  std::mutex mutex_;
  HookedDisk::Hook hook_;
  const std::shared_ptr<HookedDisk> disk_ = std::make_shared<HookedDisk>([this](auto step, const auto& path) {
    const std::scoped_lock lock(mutex_);
    if (hook_) hook_(step, path);
  });
  Job job_;
  Runtime runtime_;
};

TEST_F(PipelineTest, DeletesNothingUnlessAllWasListedAndCopied) {
  Write(source_, {{"a", "1"}, {"b", "2"}, {"inner/c", "3"}});
  Write(target_, {{"extra", "4"}, {"inner/extra", "5"}});
  job_.delete_extra = true;
  const std::vector<std::pair<std::string, fs::path>> faults{{"list", source_},
                                                             {"page", source_},
                                                             {"list", source_ / "inner"},
                                                             {"list", target_ / "inner"},
                                                             {"open", source_ / "new"},
                                                             {"commit", target_},
                                                             {"sync", target_}};
  for (const auto& [step, where] : faults) {
    Write(source_, {{"new", step + where.string()}});
    FailAt(step, where, sqlstate::kIoError);
    EXPECT_TRUE(Fails(sqlstate::kIoError, "injected")) << step;
    EXPECT_TRUE(Read(target_).contains("extra") && Read(target_).contains("inner/extra")) << step;
  }
  hook_ = nullptr;
  EXPECT_EQ(Copy().deleted, 2);
  EXPECT_EQ(Read(target_), Read(source_));
}

TEST_F(PipelineTest, StartsOverWhenTheSourceGrowsShrinksOrIsRewritten) {
  for (const uint64_t chunk_bytes : {0, 1024}) {
    for (const std::string& later : {kLong + "more", std::string("less"), std::string(kLong.size(), 'b')}) {
      fs::remove_all(target_);
      Write(source_, {{"file", kLong}});
      fs::last_write_time(source_ / "file", fs::last_write_time(source_ / "file") - std::chrono::hours(1));
      job_.chunk_bytes = chunk_bytes;
      Once("read", [&](const std::string&) { Write(source_, {{"file", later}}); });
      EXPECT_EQ(Copy().retries, 1);
      EXPECT_EQ(Read(target_), (Tree{{"file", later}}));
    }
  }
}

TEST_F(PipelineTest, SeesAChangeBetweenTheLastPartAndTheCommit) {
  Write(source_, {{"file", kLong}});
  job_.chunk_bytes = 1024;
  Once("check", [&](const std::string&) { Write(source_, {{"file", "later"}}); });
  Copy();
  EXPECT_EQ(Read(target_), (Tree{{"file", "later"}}));
}

TEST_F(PipelineTest, ReportsASourceThatKeepsChanging) {
  Write(source_, {{"file", kLong}});
  Write(target_, {{"file", "old"}});
  On("read", [](const std::string& path) { std::ofstream(path, std::ios::app) << "more"; });
  EXPECT_TRUE(Fails(store::kFileChanged, "changed while it was read"));
  EXPECT_EQ(Read(target_), (Tree{{"file", "old"}}));
}

TEST_F(PipelineTest, ReportsASourceThatVanishesAndCopiesTheRest) {
  Write(source_, {{"gone", kLong}, {"kept", "1"}});
  On("open", [&](const std::string&) { fs::remove(source_ / "gone"); });
  EXPECT_TRUE(Fails(sqlstate::kUndefinedFile, "gone"));
  EXPECT_EQ(Read(target_), (Tree{{"kept", "1"}}));
}

TEST_F(PipelineTest, LeavesTheOldFileAndNoTemporaryWhenAReadBreaks) {
  Write(source_, {{"file", kLong}});
  Write(target_, {{"file", "old"}});
  FailAt("read", source_, store::kUnavailable);
  for (const uint64_t chunk_bytes : {0, 1024}) {
    job_.chunk_bytes = chunk_bytes;
    EXPECT_TRUE(Fails(store::kUnavailable, "injected"));
    EXPECT_EQ(Read(target_), (Tree{{"file", "old"}}));
  }
}

TEST_F(PipelineTest, ToleratesOnlyFailuresOfTheSource) {
  Write(source_, {{"bad", "12"}, {"good", "3"}});
  job_.tolerate_read_failures = true;
  FailAt("write", target_, sqlstate::kIoError);
  EXPECT_TRUE(Fails(sqlstate::kIoError, "injected (and 1 more)"));
  FailAt("read", source_ / "bad", sqlstate::kIoError);
  const Summary summary = Copy();
  EXPECT_EQ(summary.files_failed, 1);
  EXPECT_EQ(summary.bytes_failed, 2);
  EXPECT_EQ(Read(target_), (Tree{{"good", "3"}}));
}

TEST_F(PipelineTest, WritesAPartAgainAfterAPassingFault) {
  Write(source_, {{"file", kLong}});
  job_.chunk_bytes = 1024;
  for (const SqlState state : {store::kUnavailable, store::kChecksumMismatch}) {
    fs::remove_all(target_);
    Once("written", [&](const std::string&) { throw Error(state, "injected"); });
    EXPECT_EQ(Copy().retries, 1);
    EXPECT_EQ(Read(target_), Read(source_));
  }
}

TEST_F(PipelineTest, JoinsThreeChunksAndRefusesADamagedOne) {
  Write(source_, {{"file", kLong}});
  job_.chunk_bytes = 1000;
  int parts = 0;
  On("write", [&](const std::string&) { ++parts; });
  Copy();
  EXPECT_EQ(parts, 3);
  EXPECT_EQ(fs::last_write_time(target_ / "file"), fs::last_write_time(source_ / "file"));

  const auto damage = [](const std::string& path) { std::fstream(path).seekp(1500).put('!'); };
  Write(source_, {{"file", kLong + "b"}});
  On("commit", damage);
  EXPECT_TRUE(Fails(store::kChecksumMismatch, "target/file"));
  EXPECT_EQ(Read(target_), (Tree{{"file", kLong}}));
  Once("commit", damage);
  Copy();
  EXPECT_EQ(Read(target_), Read(source_));
}

TEST_F(PipelineTest, RefusesNamesThatWouldLeaveTheTarget) {
  Write(source_, {{"odd/file", "1"}, {"good", "2"}});
  for (const std::string& name : std::vector<std::string>{"..", ".", "", "../up", {"..\0x", 4}}) {
    disk_->listed_as["odd"] = name;
    EXPECT_TRUE(Fails(sqlstate::kBadData, "holds an entry named"));
    EXPECT_EQ(Read(folder_.Path()), (Tree{{"source/odd/file", "1"}, {"source/good", "2"}, {"target/good", "2"}}));
  }
}

TEST_F(PipelineTest, SyncsBytesBeforeNamesAndNamesBeforeDeleting) {
  for (int index = 0; index < 600; ++index) Write(source_, {{fmt::format("{}/{}", index % 3, index), "bytes"}});
  Write(target_, {{"0/extra", "1"}});
  job_.delete_extra = true;
  std::set<std::string> unsynced;
  int commits = 0;
  std::string last_step;
  hook_ = [&](std::string_view step, const std::string& path) {
    if (step == "written") unsynced.insert(path);
    if (step == "sync") unsynced.clear();
    if (step == "commit" || step == "rename") {
      ++commits;
      EXPECT_TRUE(std::ranges::none_of(unsynced, [&](const auto& file) { return store::IsWithin(file, path); }));
    }
    EXPECT_TRUE(step != "remove" || last_step == "sync");
    last_step = step;
  };
  EXPECT_EQ(Copy().deleted, 1);
  // The two new folders are renamed whole.
  EXPECT_EQ(commits, 202);
  EXPECT_EQ(last_step, "sync");
}

TEST_F(PipelineTest, GivesANewFolderItsNameWithOnlyWholeFiles) {
  Write(source_, {{"new/bad", kLong}, {"new/changing", kLong}, {"new/good", "1"}});
  On("read", [&](const std::string& path) {
    if (path.ends_with("bad")) throw Error(sqlstate::kIoError, "injected");
    if (path.ends_with("changing") && fs::file_size(path) == kLong.size()) Write(source_, {{"new/changing", "2"}});
  });
  EXPECT_TRUE(Fails(sqlstate::kIoError, "injected"));
  EXPECT_EQ(Read(target_), (Tree{{"new/changing", "2"}, {"new/good", "1"}}));

  for (const char* step : {"sync", "rename"}) {
    fs::remove_all(target_);
    FailAt(step, target_, sqlstate::kIoError);
    EXPECT_TRUE(Fails(sqlstate::kIoError, "injected"));
    EXPECT_EQ(Read(target_), Tree{});
  }
}

TEST_F(PipelineTest, DeletesNoCopyFromADiskThatIgnoresCase) {
  Write(source_, {{"name", "1"}});
  Write(target_, {{"name", "2"}});
  job_.delete_extra = true;
  On("list", [&](const std::string& path) { disk_->listed_as["name"] = path == target_ ? "NAME" : "name"; });
  EXPECT_TRUE(Fails(store::kFileExists, "another spelling"));
}

TEST_F(PipelineTest, StopsOnRequestAndLeavesNoTemporary) {
  Write(source_, {{"file", kLong}});
  job_.chunk_bytes = 1024;
  std::stop_source stop;
  runtime_.stop = stop.get_token();
  On("read", [&](const std::string&) { stop.request_stop(); });
  EXPECT_TRUE(Fails(sqlstate::kCancelled, "stopped"));
  EXPECT_EQ(Read(target_), Tree{});
}

TEST_F(PipelineTest, GivesUpAtOnceOnAFullDisk) {
  for (int index = 0; index < 50; ++index) Write(source_, {{std::to_string(index), "bytes"}});
  job_.threads = 1;
  FailAt("write", target_, sqlstate::kDiskFull);
  Pipeline pipeline(job_, runtime_);
  EXPECT_TRUE(FailsWith(sqlstate::kDiskFull, "injected", [&] { pipeline.Run(); }));
  EXPECT_EQ(pipeline.Progress().files_failed, 1);
}

TEST_F(PipelineTest, LeavesNothingOfAnAtomicJobThatFails) {
  Write(source_, {{"bad", "1"}, {"good", "2"}});
  job_.atomic = true;
  FailAt("open", source_ / "bad", sqlstate::kIoError);
  EXPECT_TRUE(Fails(sqlstate::kIoError, "injected"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_.Path()), {}), 1);
}

TEST_F(PipelineTest, LooksIntoExcludedFoldersIfAsked) {
  Write(source_, {{"skip/kept", "1"}, {"skip/skip/skip", "2"}});
  Write(target_, {{"old/skip/gone", "3"}, {"old/inner/skip", "4"}});
  job_.delete_extra = true;
  job_.exclusions_cover_folders = false;
  job_.exclude = [](const store::Url& url, store::FileKind) { return url.path.ends_with("skip"); };
  job_.protect = [](const std::string& path, store::FileKind) { return path.ends_with("skip"); };
  Copy();
  EXPECT_EQ(Read(target_), (Tree{{"skip/kept", "1"}, {"old/inner/skip", "4"}}));
  EXPECT_FALSE(fs::exists(target_ / "skip/skip"));
}

TEST_F(PipelineTest, FollowsLinksButNotInCircles) {
  Write(source_, {{"a/file", "1"}, {"b/file", "2"}});
  fs::create_symlink("../b", source_ / "a/to-b");
  fs::create_symlink("../a", source_ / "b/to-a");
  fs::create_symlink(target_, source_ / "to-target");
  fs::create_symlink("nowhere", source_ / "dangling");
  job_.follow_links = true;
  EXPECT_EQ(Copy().files_ignored, 4);
  EXPECT_EQ(Read(target_), (Tree{{"a/file", "1"}, {"a/to-b/file", "2"}, {"b/file", "2"}, {"b/to-a/file", "1"}}));
}

// Moves nothing until it is released.
class HeldMover final : public Mover {
 public:
  Outcome Move(const Task& task, const Meter& meter) override {
    release.wait();
    return LocalMover(stores_).Move(task, meter);
  }

  std::latch release{1};

 private:
  Stores stores_{{}};
};

TEST_F(PipelineTest, ListsAheadOfAMoverThatWaits) {
  for (int index = 0; index < 300; ++index) Write(source_, {{fmt::format("{}/{}", index % 7, index), "bytes"}});
  HeldMover mover;
  runtime_.mover = &mover;
  Pipeline pipeline(job_, runtime_);
  auto running = std::async(std::launch::async, [&] { return pipeline.Run(); });
  while (!pipeline.Progress().is_listed) running.wait_for(std::chrono::milliseconds(1));
  EXPECT_EQ(pipeline.Progress().files_queued, 300);
  EXPECT_EQ(pipeline.Progress().files_copied, 0);
  mover.release.count_down();
  EXPECT_EQ(running.get().bytes_settled, 1500);
  EXPECT_EQ(Read(target_), Read(source_));
}

}  // namespace
}  // namespace fulmar::copy
