#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sql/monitoring/samples.h"

namespace fulmar::ingest {

// The body of a request in version 1 of Prometheus's remote-write protocol.
class WriteRequest {
 public:
  static constexpr size_t kMaxBytes = size_t{32} << 20;

  // Throws sqlstate::kBadData unless the body is empty or such a message in Snappy's block format. Throws
  // sqlstate::kLimitExceeded if it has too many samples, or if it unpacks to more than `most_bytes`.
  WriteRequest(std::string_view body, size_t most_bytes);
  WriteRequest(const WriteRequest&) = delete;
  WriteRequest& operator=(const WriteRequest&) = delete;
  ~WriteRequest() = default;

  // Those that are valid, each with at least one sample. They borrow their texts from this.
  std::span<const sql::Series> Series() const { return series_; }
  // Counts only the samples that are left out of those.
  const sql::SampleCounts& Refusals() const { return refusals_; }

 private:
  void AddSeries(std::string_view message);
  void AddSample(std::string_view message, sql::Series& series);

  const int64_t latest_milliseconds_;
  const std::string unpacked_;
  size_t sample_count_ = 0;
  std::vector<sql::Series> series_;
  sql::SampleCounts refusals_;
};

}  // namespace fulmar::ingest
