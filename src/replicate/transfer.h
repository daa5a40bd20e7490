#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "copy/job.h"
#include "copy/stores.h"
#include "copy/summary.h"

namespace fulmar::replicate {

// One copy between stores. Plain data, which means the same on any machine. The fields are those of copy::Job.
struct Transfer {
  store::Url target;
  std::vector<copy::Root> roots;
  copy::Comparison comparison = copy::Comparison::kSizeAndTime;
  bool delete_extra = false;
  // The roots are folders of a lake's tables: links are followed, and writes that are not yet committed are left out.
  bool is_table_data = false;
  // What it is expected to move, which decides where it runs.
  uint64_t bytes = 0;
  uint64_t files = 0;
};

// It preserves times, and lets files and folders take each other's place.
copy::Job MakeJob(const Transfer& transfer);

// Runs the copies of all jobs, under one bandwidth limit and over shared connections. Thread-safe.
class Transfers {
 public:
  // Runs a large copy somewhere else, within `bytes_per_second` unless that is zero.
  using Elsewhere = std::function<copy::Summary(const Transfer&, double bytes_per_second, const std::stop_token&)>;

  struct Options {
    double bytes_per_second = 0;  // Zero for no limit.
    std::map<std::string, std::string> properties;
    Elsewhere elsewhere;  // Optional.
    // A copy that is below both runs here all the same.
    uint64_t small_bytes = 0;
    uint64_t small_files = 0;
    std::stop_token stop;
  };

  explicit Transfers(Options options);

  // Returning means that all was copied, verified and is durable.
  copy::Summary Copy(const Transfer& transfer);
  // Tells `observe`, from many threads, what Copy would do.
  void DryRun(const Transfer& transfer, std::function<void(const copy::Event&)> observe);
  // For bytes that a route moves by itself: counts them, and waits until they are within the limit.
  void Spend(uint64_t bytes);
  // How much to move between those calls.
  uint64_t StepBytes() const;
  store::FileSystem& StoreOf(const store::Url& url) { return stores_.Of(url); }

  uint64_t BytesCopied() const { return bytes_copied_; }
  uint64_t CopiesHere() const { return copies_here_; }
  uint64_t CopiesElsewhere() const { return copies_elsewhere_; }

 private:
  copy::Summary RunHere(copy::Job job);
  copy::Summary CopyElsewhere(const Transfer& transfer);

  Options options_;
  std::shared_ptr<copy::Bandwidth> bandwidth_;
  copy::Stores stores_;
  std::mutex elsewhere_mutex_;
  std::atomic<uint64_t> bytes_copied_ = 0;
  std::atomic<uint64_t> copies_here_ = 0;
  std::atomic<uint64_t> copies_elsewhere_ = 0;
};

}  // namespace fulmar::replicate
