#include <gtest/gtest.h>

#include <atomic>
#include <future>

#include "base/struct_codec.h"
#include "copy/yarn/circuit_breaker.h"
#include "copy/yarn/worker_pool.h"
#include "fails_with.h"

namespace fulmar::copy::yarn {
namespace {

using State = CircuitBreaker::State;

constexpr std::chrono::seconds kPatience{600};
constexpr CircuitBreaker::Pauses kShortPauses{std::chrono::milliseconds(1), std::chrono::milliseconds(4)};

[[noreturn]] void RefuseAsFull() { throw Error(sqlstate::kTooBusy, "full"); }

TEST(CircuitBreakerTest, OpensProbesAndCloses) {
  CircuitBreaker breaker(kShortPauses);
  std::vector<State> seen;
  const auto submit = [&] {
    seen.push_back(breaker.Current());
    if (seen.size() < 3) RefuseAsFull();
  };
  breaker.Run(submit, kPatience, {});
  EXPECT_EQ(seen, (std::vector{State::kClosed, State::kProbing, State::kProbing}));
  EXPECT_EQ(breaker.Current(), State::kClosed);
}

TEST(CircuitBreakerTest, OneJobsRefusalPausesTheOthers) {
  CircuitBreaker breaker({std::chrono::hours(2), std::chrono::hours(2)});
  EXPECT_TRUE(FailsWith(sqlstate::kTooBusy, "", [&] { breaker.Run(RefuseAsFull, {}, {}); }));
  const auto unwanted = [] { ADD_FAILURE() << "submitted while the breaker was open"; };
  EXPECT_TRUE(FailsWith(sqlstate::kTooBusy, "", [&] { breaker.Run(unwanted, {}, {}); }));
  std::jthread waiting([&](const std::stop_token& stop) {
    EXPECT_TRUE(FailsWith(sqlstate::kCancelled, "", [&] { breaker.Run(unwanted, kPatience, stop); }));
  });
}

TEST(CircuitBreakerTest, OneProbesAtATimeAndAFailedProbeHandsOver) {
  CircuitBreaker breaker(kShortPauses);
  EXPECT_TRUE(FailsWith(sqlstate::kTooBusy, "", [&] { breaker.Run(RefuseAsFull, {}, {}); }));
  EXPECT_TRUE(FailsWith(sqlstate::kIoError, "",
                        [&] { breaker.Run([] { throw Error(sqlstate::kIoError, "down"); }, kPatience, {}); }));
  std::atomic<int> probes = 0;
  std::atomic<int> submitted = 0;
  const auto submit = [&] {
    if (breaker.Current() == State::kProbing && ++probes < 10) RefuseAsFull();
    ++submitted;
  };
  std::vector<std::jthread> jobs(8);
  for (std::jthread& job : jobs) job = std::jthread([&] { breaker.Run(submit, kPatience, {}); });
  jobs.clear();
  EXPECT_EQ(probes, 10);
  EXPECT_EQ(submitted, 8);
}

TEST(CodecTest, KeepsEveryFieldAndRefusesOtherLengths) {
  const Task task{.source = {"s3", "bucket", "/a\xff"},
                  .status = {.size = UINT64_MAX, .attributes = {.modified_ns = -1, .extended = {{{"user.a", ""}}}}},
                  .part_index = 7};
  const std::string bytes = EncodeFields(task);
  const auto decoded = DecodeFields<Task>(bytes);
  EXPECT_EQ(decoded.source, task.source);
  EXPECT_EQ(decoded.status.size, UINT64_MAX);
  EXPECT_EQ(decoded.status.attributes.modified_ns, -1);
  EXPECT_EQ(decoded.status.attributes.extended, task.status.attributes.extended);
  EXPECT_EQ(decoded.part_index, 7);
  EXPECT_FALSE(decoded.append_to);
  EXPECT_TRUE(FailsWith(sqlstate::kCorruptData, "", [&] { DecodeFields<Task>(bytes + "x"); }));
  EXPECT_TRUE(FailsWith(sqlstate::kCorruptData, "", [&] { DecodeFields<Task>(bytes.substr(0, bytes.size() - 1)); }));
}

class WorkerPoolTest : public ::testing::Test {
 protected:
  static constexpr const char* kSecret = "secret";

  WorkerPoolTest() { pool_.Grow(1); }

  void StartWorker(Performer perform) {
    workers_.emplace_back([this, perform = std::move(perform)] { ServeTasks(address_, kSecret, "steady", perform); });
  }

  // Takes a task, and is never heard of again.
  void LoseWorker(const std::string& container) const {
    const std::unique_ptr<Channel> channel = Channel::Connect(address_, kSecret);
    channel->Send(container);
    EXPECT_EQ(channel->Receive(), "task");
  }

  std::future<std::string> CallLater() {
    return std::async(std::launch::async, [this] { return pool_.Call("task", {}); });
  }

  std::string address_;
  unsigned hired_ = 0;
  std::vector<std::jthread> workers_;
  WorkerPool pool_{"127.0.0.1", kSecret, [this](unsigned count, const std::string& address) {
                     hired_ += count;
                     address_ = address;
                   }};
};

TEST_F(WorkerPoolTest, CarriesBytesResultsAndErrors) {
  StartWorker([](std::string_view task, const Meter& meter) {
    meter(task.size());
    if (task == "bad") throw Error(sqlstate::kConnectionFailure, "the store is down");
    return std::string(task) + " done";
  });
  uint64_t moved = 0;
  const Meter count = [&](uint64_t bytes) { moved += bytes; };
  const Meter stop = [](uint64_t /*bytes*/) { throw Error(sqlstate::kCancelled, "stopped"); };
  EXPECT_TRUE(FailsWith(sqlstate::kConnectionFailure, "", [&] { pool_.Call("bad", count); }));
  EXPECT_TRUE(FailsWith(sqlstate::kCancelled, "", [&] { pool_.Call("good", stop); }));
  EXPECT_EQ(pool_.Call("good", count), "good done");
  EXPECT_EQ(moved, 7);
}

TEST_F(WorkerPoolTest, TurnsAwayAWorkerWithAnotherSecret) {
  EXPECT_TRUE(FailsWith(sqlstate::kConnectionFailure, "", [&] { Channel::Connect(address_, "another job's"); }));
}

TEST_F(WorkerPoolTest, RedoesTheTaskOfALostWorker) {
  std::future<std::string> result = CallLater();
  LoseWorker("first");
  pool_.Ended("first", "a kill");
  EXPECT_EQ(hired_, 2);
  StartWorker([](std::string_view /*task*/, const Meter& /*meter*/) { return "done"; });
  EXPECT_EQ(result.get(), "done");
}

TEST_F(WorkerPoolTest, GivesUpATaskThatLosesEveryWorker) {
  std::future<std::string> result = CallLater();
  for (unsigned loss = 0; loss < WorkerPool::kMostLossesOfTask; ++loss) LoseWorker(std::to_string(loss));
  EXPECT_TRUE(FailsWith(sqlstate::kIoError, "", [&] { result.get(); }));
}

TEST_F(WorkerPoolTest, GivesUpWhenNoWorkerEverStarts) {
  std::future<std::string> result = CallLater();
  for (int container = 0; container < 5; ++container) pool_.Ended(std::to_string(container), "exit status 127");
  EXPECT_TRUE(FailsWith(sqlstate::kIoError, "", [&] { result.get(); }));
}

}  // namespace
}  // namespace fulmar::copy::yarn
