#include "replicate/transfer.h"

#include <utility>

#include "copy/bandwidth.h"
#include "copy/pipeline.h"

namespace fulmar::replicate {
namespace {

constexpr uint64_t kUnlimitedStepBytes = uint64_t{1} << 20;
// A failed job comes again, and until then it should not hold a thread.
constexpr store::RetryPolicy kRetries{.attempts = 5};

// Takes half of a limit away from this process while it lives.
class LentBandwidth {
 public:
  LentBandwidth(copy::Bandwidth& bandwidth, double whole) : bandwidth_(bandwidth), whole_(whole) {
    bandwidth_.SetRate(Rate());
  }
  LentBandwidth(const LentBandwidth&) = delete;
  LentBandwidth& operator=(const LentBandwidth&) = delete;
  ~LentBandwidth() { bandwidth_.SetRate(whole_); }

  double Rate() const { return whole_ / 2; }

 private:
  copy::Bandwidth& bandwidth_;
  double whole_;
};

// Where Hive, MapReduce and Spark keep what a job writes until it has succeeded.
bool IsUncommitted(const store::Url& url, store::FileKind /*kind*/) {
  const std::string_view name = store::NameOf(url.path);
  return name == "_temporary" || name.starts_with("_tmp.") || name.starts_with(".hive-staging") ||
         name.starts_with(".spark-staging");
}

}  // namespace

copy::Job MakeJob(const Transfer& transfer) {
  return {.target = transfer.target,
          .roots = transfer.roots,
          .comparison = transfer.comparison,
          .preserve = {.modified_time = true},
          .delete_extra = transfer.delete_extra,
          .replace_clashes = true,
          .follow_links = transfer.is_table_data,
          .exclude = transfer.is_table_data ? IsUncommitted : nullptr};
}

Transfers::Transfers(Options options)
    : options_(std::move(options)),
      bandwidth_(options_.bytes_per_second > 0 ? std::make_shared<copy::Bandwidth>(options_.bytes_per_second)
                                               : nullptr),
      stores_({options_.properties, std::make_shared<store::Retrier>(kRetries, options_.stop)}) {}

copy::Summary Transfers::Copy(const Transfer& transfer) {
  const bool is_small = transfer.bytes < options_.small_bytes && transfer.files < options_.small_files;
  const bool stays = is_small || !options_.elsewhere;
  const copy::Summary summary = stays ? RunHere(MakeJob(transfer)) : CopyElsewhere(transfer);
  ++(stays ? copies_here_ : copies_elsewhere_);
  bytes_copied_ += summary.bytes_copied;
  return summary;
}

void Transfers::DryRun(const Transfer& transfer, std::function<void(const copy::Event&)> observe) {
  copy::Job job = MakeJob(transfer);
  job.dry_run = true;
  job.observe = std::move(observe);
  RunHere(std::move(job));
}

copy::Summary Transfers::RunHere(copy::Job job) {
  job.bandwidth = bandwidth_;
  job.properties = options_.properties;
  const auto borrow = [this](const store::Url& url, const store::FileSystemOptions& /*options*/) {
    return std::shared_ptr<store::FileSystem>(std::shared_ptr<void>(), &stores_.Of(url));
  };
  return copy::Pipeline(std::move(job), {.stop = options_.stop, .retry = kRetries, .open = borrow}).Run();
}

copy::Summary Transfers::CopyElsewhere(const Transfer& transfer) {
  if (!bandwidth_) return options_.elsewhere(transfer, 0, options_.stop);
  const std::scoped_lock one_at_a_time(elsewhere_mutex_);
  const LentBandwidth lent(*bandwidth_, options_.bytes_per_second);
  return options_.elsewhere(transfer, lent.Rate(), options_.stop);
}

void Transfers::Spend(uint64_t bytes) {
  bytes_copied_ += bytes;
  if (bandwidth_) bandwidth_->Take(bytes, options_.stop);
}

uint64_t Transfers::StepBytes() const { return bandwidth_ ? bandwidth_->StepBytes() : kUnlimitedStepBytes; }

}  // namespace fulmar::replicate
