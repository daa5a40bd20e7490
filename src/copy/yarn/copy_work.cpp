#include "copy/yarn/copy_work.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/log.h"
#include "copy/pipeline.h"
#include "copy/yarn/codec.h"

namespace fulmar::copy::yarn {
namespace {

// With no bandwidth limit, a worker reports only for the progress bar's sake, and to learn of a stop.
constexpr uint64_t kUnlimitedStepBytes = uint64_t{16} << 20;
constexpr std::chrono::milliseconds kSizingInterval{5};
constexpr std::chrono::milliseconds kProgressInterval{50};

// Holds all tasks back until the listing shows whether the job is small.
class PlacingMover final : public Mover {
 public:
  using MoveHere = std::function<Outcome(const Task&, const Meter&)>;

  PlacingMover(const Settings& settings, unsigned containers, WorkerPool& workers, Stores& stores, MoveHere move_here)
      : settings_(settings),
        containers_(containers),
        workers_(workers),
        stores_(stores),
        move_here_(std::move(move_here)) {}

  Outcome Move(const Task& task, const Meter& meter) override {
    if (AwaitPlace() == Place::kMaster) return move_here_(task, meter);
    workers_.Grow(containers_);
    Task named = task;
    // A worker that takes over then writes to the temporary file of the one that was lost, and none is left behind.
    if (!task.append_to && task.upload.PartCount() == 1) stores_.Of(task.target).BeginUpload(named.upload);
    return Decode<Outcome>(workers_.Call(Encode(named), meter));
  }

  // Returns whether the place is settled.
  bool Consider(const Summary& progress) {
    const bool is_small = settings_.IsSmall(progress.files_queued, progress.bytes_queued);
    if (is_small && !progress.is_listed) return false;
    if (place_ != Place::kUnknown) return true;
    Log(LogLevel::kInfo, "the job runs in {}", is_small ? "the master" : "workers");
    place_ = is_small ? Place::kMaster : Place::kWorkers;
    place_.notify_all();
    return true;
  }

 private:
  enum class Place : uint8_t { kUnknown, kMaster, kWorkers };

  Place AwaitPlace() const {
    place_.wait(Place::kUnknown);
    return place_;
  }

  const Settings& settings_;
  unsigned containers_;
  WorkerPool& workers_;
  Stores& stores_;
  MoveHere move_here_;
  std::atomic<Place> place_ = Place::kUnknown;
};

double FractionDone(const Summary& progress) {
  return std::min(1.0, static_cast<double>(progress.bytes_settled) / static_cast<double>(progress.bytes_queued + 1));
}

}  // namespace

CopyWork::CopyWork(const JobFile& job)
    : settings_(job.settings),
      retrier_(std::make_shared<store::Retrier>()),
      stores_({settings_.properties, retrier_}) {}

std::string CopyWork::Coordinate(const Coordination& coordination) {
  return Direct([&](Job job) { return Run(std::move(job), coordination); });
}

std::string CopyWork::Perform(std::string_view encoded, const Meter& meter) {
  const auto task = Decode<Task>(encoded);
  uint64_t unreported = 0;
  const Outcome outcome = MoveHere(task, [&](uint64_t bytes) {
    unreported += bytes;
    if (task.step_bytes > 0 || unreported >= kUnlimitedStepBytes) meter(std::exchange(unreported, 0));
  });
  if (unreported > 0) meter(unreported);
  return Encode(outcome);
}

Outcome CopyWork::MoveHere(const Task& task, const Meter& meter) {
  Outcome outcome = LocalMover(stores_).Move(task, meter);
  const std::scoped_lock lock(mutex_);
  const uint64_t retries = retrier_->Retries();
  outcome.retries = retries - std::exchange(reported_retries_, retries);
  return outcome;
}

Summary CopyWork::Run(Job job, const Coordination& coordination) {
  // What an earlier attempt has finished is equal to its source, and need not be written again.
  if (!coordination.is_first_attempt && job.comparison == Comparison::kCopyAlways) {
    job.comparison = Comparison::kSizeAndChecksum;
  }
  if (job.threads == 0) job.threads = settings_.workers * settings_.worker_threads;
  const unsigned containers = std::min(settings_.workers, (job.threads - 1) / settings_.worker_threads + 1);
  PlacingMover mover(settings_, containers, coordination.workers, stores_, std::bind_front(&CopyWork::MoveHere, this));
  Pipeline pipeline(std::move(job), {.mover = &mover});
  const auto show = [&] {
    const Summary progress = pipeline.Progress();
    coordination.show_progress(FractionDone(progress), Encode(progress));
    return progress;
  };
  const std::jthread watcher([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::this_thread::sleep_for(mover.Consider(show()) ? kProgressInterval : kSizingInterval);
    }
    show();
  });
  return pipeline.Run();
}

}  // namespace fulmar::copy::yarn
