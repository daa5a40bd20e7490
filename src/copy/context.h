#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <optional>
#include <stop_token>

#include "copy/pipeline.h"

namespace fulmar::copy {

// A source, what it is now, and where it goes.
struct Pair {
  store::Url source;
  std::string target;
  store::FileStatus status;
  std::optional<store::FileStatus> old_status;  // What the target has under that name.
};

// What `action` threw, if anything.
template <typename Action>
std::optional<Error> FailureOf(const Action& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& error) {
    return Error(sqlstate::kInternal, "{}", error.what());
  }
}

// What the stages of a job share: its stores, its counters and its first failure. Thread-safe.
class Context {
 public:
  using Clock = std::chrono::steady_clock;

  Context(Job job, Runtime runtime);

  const Job& TheJob() const { return job_; }
  Mover& TheMover() { return runtime_.mover != nullptr ? *runtime_.mover : local_mover_; }
  store::Retrier& TheRetrier() { return *retrier_; }
  store::FileSystem& StoreOf(const store::Url& url) { return stores_.Of(url); }
  store::FileSystem& Target() { return target_; }
  // The same store for removing temporaries, which works after a stop and gives up soon.
  store::FileSystem& TargetForCleaning() { return cleaning_stores_.Of(job_.target); }
  store::Url TargetUrl(std::string path) const { return {job_.target.scheme, job_.target.authority, std::move(path)}; }

  // A job stops on request, and after a failure that every other file would meet too.
  bool IsStopping() const { return stop_.stop_requested(); }
  void ThrowIfStopping() const { retrier_->ThrowIfStopped(); }
  // Waits for the job's bandwidth.
  void Throttle(uint64_t bytes);
  uint64_t StepBytes() const;

  // Counts the event and tells the observer. kFailed alone does not fail the job.
  void Report(Event::Kind kind, const Pair& pair, uint64_t bytes_moved = 0, const Error* error = nullptr);
  void Fail(const Error& error);
  void Fail(const Pair& pair, const Error& error);
  // Throws the first failure, or kCancelled after a stop.
  void ThrowIfFailed() const;

  void CountQueued(uint64_t files, uint64_t bytes);
  // Negative for bytes that must move again.
  void CountSettled(int64_t bytes) { bytes_settled_ += bytes; }
  void CountRetries(uint64_t retries) { remote_retries_ += retries; }
  void MarkListed();
  void MarkMoved() { last_moved_ = Clock::now(); }
  void MarkEnded();
  Summary Progress() const;

 private:
  const Job job_;
  const Runtime runtime_;
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> pass_on_stop_;
  std::shared_ptr<store::Retrier> retrier_;
  Stores stores_;
  Stores cleaning_stores_;
  store::FileSystem& target_;
  LocalMover local_mover_{stores_};

  const Clock::time_point start_ = Clock::now();
  std::atomic<Clock::time_point> last_moved_ = start_;
  std::atomic<int64_t> bytes_settled_ = 0;
  std::atomic<int64_t> throttled_ns_ = 0;
  std::atomic<uint64_t> remote_retries_ = 0;
  mutable std::mutex mutex_;
  Summary summary_;
  std::optional<Clock::time_point> end_;
  std::optional<Error> first_failure_;
  uint64_t failures_ = 0;
};

}  // namespace fulmar::copy
