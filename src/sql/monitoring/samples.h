#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sql/session.h"

// Samples of labelled series, on their way into the tables that docs/monitoring.md describes.
namespace fulmar::sql {

// Its texts are borrowed, and are UTF-8.
struct Label {
  std::string_view name;
  std::string_view value;
};

struct Sample {
  int64_t microseconds = 0;
  // Nothing for a stale marker, which says that the series has ended.
  std::optional<double> value;
};

struct Series {
  // As Prometheus writes it, as in up{job="api"}, and cut short if it is long. For messages.
  std::string Describe() const;

  std::string_view name;
  // Ascending by name, with no name twice.
  std::vector<Label> labels;
  std::vector<Sample> samples;
};

// What has become of some samples.
struct SampleCounts {
  void Refuse(uint64_t count, std::string_view reason);

  uint64_t stored = 0;
  // Those that had been stored before.
  uint64_t repeated = 0;
  uint64_t refused = 0;
  std::string first_refusal;
};

// Stores each sample that is later than all others of its series, in one transaction that is durable on return. Creates
// the schema and its tables if they are missing. A series may be listed more than once. No transaction may be open.
SampleCounts StoreSamples(Session& session, const std::string& schema, std::span<const Series> series);

}  // namespace fulmar::sql
