#pragma once

#include <cstdint>

namespace fulmar::copy {

// A job's counters and metrics, so far or at its end. Links count as files. Plain data, which may be copied as bytes.
struct Summary {
  // Files that the listings alone did not show to be in step. Each ends as copied, skipped or failed.
  uint64_t files_queued = 0;
  uint64_t bytes_queued = 0;
  uint64_t bytes_settled = 0;  // The part of `bytes_queued` that needs no more moving.
  bool is_listed = false;      // Whether listing has ended.

  uint64_t files_copied = 0;
  uint64_t files_skipped = 0;
  uint64_t files_ignored = 0;
  uint64_t files_failed = 0;
  uint64_t folders = 0;
  uint64_t deleted = 0;
  uint64_t bytes_copied = 0;
  uint64_t bytes_skipped = 0;
  uint64_t bytes_failed = 0;

  double submission_seconds = 0;  // Until the job began. Set by whoever submitted it.
  double listing_seconds = 0;     // From the start until listing ended, which a full queue holds up.
  double commit_seconds = 0;      // From when the last byte had moved until the end.
  double throttled_seconds = 0;   // Spent waiting for bandwidth, summed over threads.
  double total_seconds = 0;
  uint64_t retries = 0;
  uint64_t peak_memory_bytes = 0;  // Of the coordinator's process.

  double BytesPerSecond() const { return total_seconds > 0 ? static_cast<double>(bytes_copied) / total_seconds : 0; }
};

}  // namespace fulmar::copy
