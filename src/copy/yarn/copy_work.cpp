#include "copy/yarn/copy_work.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/struct_codec.h"
#include "copy/pipeline.h"

namespace fulmar::copy::yarn {
namespace {

// With no bandwidth limit, a worker reports only for the progress bar's sake, and to learn of a stop.
constexpr uint64_t kUnlimitedStepBytes = uint64_t{16} << 20;
constexpr std::chrono::milliseconds kSizingInterval{5};
constexpr std::chrono::milliseconds kProgressInterval{50};
// A listing may be slow, or be waiting for the mover. What it has found by then is moved by the master.
constexpr std::chrono::seconds kLongestSizing{3};

// Sends each task to the master's own mover or to the workers, by what the listing shows of the job's size.
class PlacingMover final : public Mover {
 public:
  using Place = std::function<Outcome(const Task&, const Meter&)>;

  PlacingMover(const Settings& settings, Place master, Place workers)
      : settings_(settings), master_(std::move(master)), workers_(std::move(workers)) {}

  // Before it runs.
  void Serve(const Pipeline& pipeline) { pipeline_ = &pipeline; }

  Outcome Move(const Task& task, const Meter& meter) override { return (IsLarge() ? workers_ : master_)(task, meter); }

 private:
  bool IsLarge() {
    while (!is_large_) {
      const Summary progress = pipeline_->Progress();
      if (!settings_.IsSmall(progress.files_queued, progress.bytes_queued)) break;
      if (progress.is_listed || std::chrono::steady_clock::now() > deadline_) return false;
      std::this_thread::sleep_for(kSizingInterval);
    }
    is_large_ = true;
    return true;
  }

  const Settings& settings_;
  const Place master_;
  const Place workers_;
  const std::chrono::steady_clock::time_point deadline_ = std::chrono::steady_clock::now() + kLongestSizing;
  const Pipeline* pipeline_ = nullptr;
  std::atomic<bool> is_large_ = false;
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
  const auto task = DecodeFields<Task>(encoded);
  uint64_t unreported = 0;
  const Outcome outcome = MoveHere(task, [&](uint64_t bytes) {
    unreported += bytes;
    if (task.step_bytes > 0 || unreported >= kUnlimitedStepBytes) meter(std::exchange(unreported, 0));
  });
  if (unreported > 0) meter(unreported);
  return EncodeFields(outcome);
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
  const auto move_in_worker = [&](Task task, const Meter& meter) {
    coordination.workers.Grow(containers);
    // A worker that takes over then writes to the temporary file of the one that was lost, and none is left behind.
    if (!task.append_to && task.upload.PartCount() == 1 && task.upload.id.empty()) {
      stores_.Of(task.target).BeginUpload(task.upload);
    }
    return DecodeFields<Outcome>(coordination.workers.Call(EncodeFields(task), meter));
  };
  PlacingMover mover(settings_, std::bind_front(&CopyWork::MoveHere, this), move_in_worker);
  Pipeline pipeline(std::move(job), {.mover = &mover});
  mover.Serve(pipeline);
  const std::jthread watcher([&](const std::stop_token& stop) {
    for (bool has_ended = false; !has_ended;) {
      std::this_thread::sleep_for(kProgressInterval);
      has_ended = stop.stop_requested();
      const Summary progress = pipeline.Progress();
      coordination.show_progress(FractionDone(progress), EncodeFields(progress));
    }
  });
  return pipeline.Run();
}

}  // namespace fulmar::copy::yarn
