#include "copy/context.h"

#include <fstream>

#include "copy/bandwidth.h"

namespace fulmar::copy {
namespace {

constexpr store::RetryPolicy kCleaningPolicy{.attempts = 4, .stall = std::chrono::seconds(10)};

double Seconds(std::chrono::nanoseconds time) { return std::chrono::duration<double>(time).count(); }

bool WouldFailEveryFile(SqlState state) {
  return state == store::kUnavailable || state == sqlstate::kDiskFull || state == sqlstate::kBadAuthorization ||
         state == sqlstate::kOutOfMemory || state == sqlstate::kInternal || state == sqlstate::kCancelled;
}

// getrusage would give the peak of the process that started this one, if that was higher.
uint64_t PeakMemoryBytes() {
  std::ifstream status("/proc/self/status");
  uint64_t kibibytes = 0;
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  status >> kibibytes;
  return kibibytes << 10;
}

}  // namespace

Context::Context(Job job, Runtime runtime)
    : job_(std::move(job)),
      runtime_(std::move(runtime)),
      pass_on_stop_(runtime_.stop, [this] { stop_.request_stop(); }),
      retrier_(std::make_shared<store::Retrier>(runtime_.retry, stop_.get_token())),
      stores_({job_.properties, retrier_}, runtime_.open),
      cleaning_stores_({job_.properties, std::make_shared<store::Retrier>(kCleaningPolicy)}, runtime_.open),
      target_(stores_.Of(job_.target)) {}

void Context::Throttle(uint64_t bytes) {
  if (job_.bandwidth) throttled_ns_ += job_.bandwidth->Take(bytes, stop_.get_token()).count();
  ThrowIfStopping();
}

uint64_t Context::StepBytes() const { return job_.bandwidth ? job_.bandwidth->StepBytes() : 0; }

void Context::Report(Event::Kind kind, const Pair& pair, uint64_t bytes_moved, const Error* error) {
  {
    const std::scoped_lock lock(mutex_);
    switch (kind) {
      case Event::Kind::kCopied:
      case Event::Kind::kAppended:
        ++summary_.files_copied;
        summary_.bytes_copied += bytes_moved;
        break;
      case Event::Kind::kSkipped:
        ++summary_.files_skipped;
        summary_.bytes_skipped += pair.status.size;
        break;
      case Event::Kind::kFolder:
        ++summary_.folders;
        break;
      case Event::Kind::kIgnored:
        ++summary_.files_ignored;
        break;
      case Event::Kind::kFailed:
        ++summary_.files_failed;
        summary_.bytes_failed += pair.status.size;
        break;
      case Event::Kind::kDeleted:
        ++summary_.deleted;
        break;
    }
  }
  if (!job_.observe) return;
  const store::FileStatus* old_status = pair.old_status ? &*pair.old_status : nullptr;
  const auto failure =
      FailureOf([&] { job_.observe({kind, pair.source, pair.target, pair.status, old_status, bytes_moved, error}); });
  if (failure) Fail(*failure);
}

void Context::Fail(const Error& error) {
  if (error.State() == sqlstate::kCancelled && IsStopping()) return;
  {
    const std::scoped_lock lock(mutex_);
    if (failures_++ == 0) first_failure_ = error;
  }
  if (WouldFailEveryFile(error.State())) stop_.request_stop();
}

void Context::Fail(const Pair& pair, const Error& error) {
  if (error.State() != sqlstate::kCancelled) Report(Event::Kind::kFailed, pair, 0, &error);
  Fail(error);
}

void Context::ThrowIfFailed() const {
  const std::scoped_lock lock(mutex_);
  if (failures_ == 1) throw Error(*first_failure_);
  if (failures_ > 1) throw Error(first_failure_->State(), "{} (and {} more)", first_failure_->what(), failures_ - 1);
  ThrowIfStopping();
}

void Context::CountQueued(uint64_t files, uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  summary_.files_queued += files;
  summary_.bytes_queued += bytes;
}

void Context::MarkListed() {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(summary_.is_listed, true)) summary_.listing_seconds = Seconds(Clock::now() - start_);
}

void Context::MarkEnded() {
  MarkListed();
  const std::scoped_lock lock(mutex_);
  end_ = Clock::now();
  summary_.commit_seconds =
      Seconds(*end_ - start_) - std::max(summary_.listing_seconds, Seconds(last_moved_.load() - start_));
  summary_.peak_memory_bytes = PeakMemoryBytes();
}

Summary Context::Progress() const {
  const std::scoped_lock lock(mutex_);
  Summary summary = summary_;
  summary.bytes_settled = std::clamp<int64_t>(bytes_settled_, 0, static_cast<int64_t>(summary.bytes_queued));
  summary.throttled_seconds = Seconds(std::chrono::nanoseconds(throttled_ns_));
  summary.total_seconds = Seconds(end_.value_or(Clock::now()) - start_);
  summary.retries = retrier_->Retries() + remote_retries_;
  return summary;
}

}  // namespace fulmar::copy
