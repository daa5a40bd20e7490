#pragma once

#include <mutex>
#include <string>

#include "copy/distcp/counters.h"
#include "copy/distcp/listing_file.h"
#include "copy/distcp/options.h"
#include "copy/job.h"
#include "copy/summary.h"

namespace fulmar::copy::distcp {

// Turns a job's events into DistCp's counters, its -log and the source listing of -xtrack. It borrows its arguments.
class Recorder {
 public:
  Recorder(const Options& options, Files& files) : options_(options), files_(files) {}

  void StartLog();
  // Thread-safe.
  void Record(const Event& event);

  // The rest are for when the job has ended.
  void FinishLog(bool has_succeeded);
  Counters Count(const Summary& summary) const;
  const Listing& SourceListing() const { return listing_; }

 private:
  void RecordFile(const Event& event);
  void WriteLogPart();

  const Options& options_;
  Files& files_;
  std::mutex mutex_;
  Counters counters_;
  Listing listing_;
  std::string log_;  // What is not yet in a part.
  unsigned log_parts_ = 0;
};

}  // namespace fulmar::copy::distcp
