#include "replicate/job_queue.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace fulmar::replicate {
namespace {

using namespace std::chrono_literals;
using Kind = Outcome::Kind;
using Texts = std::vector<std::string>;

class JobQueueTest : public testing::Test {
 protected:
  void Add(Job job) { queue.Add(std::move(job), /*is_awaited=*/true, log); }

  // The table and part of each job of the next batch.
  Texts Take(Lane lane = Lane::kFresh) {
    last = queue.Take(lane, now).value_or(Batch());
    Texts names;
    for (const Job& job : last.jobs) names.push_back(job.table + job.part);
    return names;
  }

  void Finish(const Batch& batch, Kind kind = Kind::kDone) {
    for (const JobId id : batch.ids) queue.Finish(id, {kind, "why"}, now, log);
  }

  JobQueue queue{{.most_jobs = 2}};
  JobLog::Update log;
  JobQueue::Clock::time_point now;
  Batch last;
};

TEST_F(JobQueueTest, ChangesCoalesceUntilTheirJobStarts) {
  for (const int64_t time : {7, 5, 9}) Add({.table = "t", .part = "/1", .changed_microseconds = time});
  EXPECT_EQ(log.added.size(), 1);
  ASSERT_EQ(Take(), Texts{"t/1"});
  EXPECT_EQ(last.jobs[0].changed_microseconds, 5);
  const Batch running = last;
  Add({"t", "/1"});
  EXPECT_EQ(Take(), Texts{});
  Finish(running);
  EXPECT_EQ(Take(), Texts{"t/1"});
}

TEST_F(JobQueueTest, TablesTakeTurnsAndFreshChangesPassABackfill) {
  for (const char* part : {"/1", "/2", "/3", "/4"}) Add({.table = "big", .part = part, .is_backfill = true});
  Add({.table = "small", .is_backfill = true});
  Add({"big", "/4"});
  EXPECT_EQ(Take(), Texts{"big/4"});
  EXPECT_EQ(Take(Lane::kBackfill), (Texts{"big/1", "big/2"}));
  EXPECT_EQ(Take(Lane::kBackfill), Texts{"small"});
  EXPECT_EQ(Take(Lane::kBackfill), Texts{"big/3"});
}

TEST_F(JobQueueTest, AFailingJobBacksOffAndBlocksOnlyItsTable) {
  Add({"bad"});
  Take();
  Finish(last, Kind::kFailed);
  Add({"bad", "/1"});
  Add({"good"});
  EXPECT_EQ(Take(), Texts{"good"});
  Finish(last);
  for (const auto pause : {250ms, 500ms, 1000ms}) {
    EXPECT_EQ(queue.NextWaking(), now + pause);
    EXPECT_EQ(Take(Lane::kBackfill), Texts{});
    now += pause;
    ASSERT_EQ(Take(Lane::kBackfill), Texts{"bad"});
    Finish(last, Kind::kFailed);
  }
  ASSERT_EQ(queue.Statuses().size(), 1);
  EXPECT_EQ(queue.Statuses()[0].state, "failing");
  // Nothing is left that a single run could wait for.
  EXPECT_EQ(queue.Awaited(), 0);
}

TEST_F(JobQueueTest, ARefusalShowsUntilALaterJobSucceeds) {
  for (const Kind kind : {Kind::kRefused, Kind::kRefused, Kind::kDone}) {
    Add({"t"});
    Take();
    Finish(last, kind);
    EXPECT_EQ(queue.Counts().refused, kind == Kind::kRefused ? 1 : 0);
  }
  EXPECT_EQ(log.done.size(), log.added.size());
}

bool Clash(const Job& one, const Job& other) {
  const Texts names{one.table, one.old_table};
  const bool share_table = std::ranges::count(names, other.table) > 0 ||
                           (!other.old_table.empty() && std::ranges::count(names, other.old_table) > 0);
  return share_table && (one.part.empty() || other.part.empty() || one.part == other.part);
}

TEST_F(JobQueueTest, RandomJobsAllEndAndNoneRunBesideOneThatTheyClashWith) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  const auto pick = [&](const auto& choices) { return choices[random() % choices.size()]; };
  const Texts tables{"a", "b", "c"};
  std::vector<Batch> running;
  for (int step = 0; step < 20'000; ++step, now += 1s) {
    if (step < 15'000 && random() % 4 == 0) {
      Job job{pick(tables), pick(Texts{"", "/1", "/2", "/3"})};
      if (job.part.empty() && random() % 2 == 0) job.old_table = pick(tables);
      job.is_backfill = random() % 2 == 0;
      Add(job);
    }
    if (!Take(static_cast<Lane>(random() % kLanes)).empty()) {
      for (const Batch& batch : running) {
        for (const Job& job : batch.jobs) ASSERT_TRUE(std::ranges::none_of(last.jobs, std::bind_front(Clash, job)));
      }
      running.push_back(last);
    }
    if (running.empty() || random() % 2 == 0) continue;
    std::swap(running.back(), running[random() % running.size()]);
    Finish(running.back(),
           pick(std::vector{Kind::kDone, Kind::kDone, Kind::kFailed, Kind::kPostponed, Kind::kTooLarge}));
    running.pop_back();
  }
  EXPECT_EQ(log.done.size(), log.added.size());
  EXPECT_EQ(queue.Awaited(), 0);
}

}  // namespace
}  // namespace fulmar::replicate
