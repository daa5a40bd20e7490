#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/version.h"
#include "cluster/placement.h"
#include "format/value_set.h"

// What roots and data servers say to each other about fragments. A fragment is one server's part of one stage of a
// query. It deals its rows into buckets, which its server holds until later stages have read them.
namespace fulmar::sql::distributed {

inline constexpr const char* kFragmentCall = "fragment";
inline constexpr const char* kRowsCall = "rows";
inline constexpr const char* kReleaseCall = "release";

// Rows of an earlier stage can no longer be had, so the query must start again.
inline constexpr SqlState kLostRows = "58F01";

struct FragmentKey {
  auto operator<=>(const FragmentKey&) const = default;

  cluster::Term root = 0;
  uint64_t query = 0;
  uint64_t number = 0;
};

struct Bucket {
  uint64_t rows = 0;
  uint64_t bytes = 0;
  // Few rows travel with the messages about them, and are not held.
  std::string carried;
};

// Asks for a stream of rows.
struct BucketAddress {
  FragmentKey fragment;
  uint32_t bucket = 0;
};

struct Source {
  cluster::Member holder;
  BucketAddress address;
  Bucket content;
};

struct Input {
  std::vector<Source> sources;
  bool is_ordered = false;
};

// How a fragment deals out its rows. The last `key_count` columns of its plan decide, and are then left out.
struct Routing {
  enum class Kind : uint8_t {
    kTogether,
    kByHash,
    // The key is a partition's value, and the bucket is the server that has that partition.
    kByPartition,
    // The key is a sort key. A bucket takes those from the boundary before it.
    kByRange,
    // The key is a BIGINT, and goes where KeyRanges with these `ends` and `owners` have it.
    kByKeyRange,
    // A row goes to each bucket whose set has its key.
    kByValues,
    // Only every `size`th row is kept.
    kSample,
    // No row is kept. The answer has a Bloom filter of the keys, of `size` words.
    kBloomFilter,
  };

  Kind kind = Kind::kTogether;
  uint32_t buckets = 1;
  uint32_t key_count = 0;
  uint64_t size = 0;
  std::vector<std::string> servers;
  std::vector<std::string> boundaries;
  std::vector<int64_t> ends;
  std::vector<cluster::Placement::Owners> owners;
  std::vector<format::ValueSet> values;
  // Unless it is empty, rows whose keys are not in this Bloom filter may be left out.
  std::string wanted;
  bool is_ordered = false;
};

struct SharedScan {
  uint64_t table_index = 0;
  cluster::Share share;
  // If set, the share is instead the rows with these values in the table's first sort column.
  std::optional<format::ValueSet> key_range;
  // If there are keys, only rows that have one of them in this column of the scan are needed.
  std::optional<Input> keys;
  uint64_t key_column = 0;
};

// By the number that DuckDB gives the setting, each as a serialised value.
using SettingValues = std::map<uint64_t, std::string>;

struct Fragment {
  cluster::JournalPosition position = 0;
  SettingValues settings;
  std::string plan;
  // The plan uses none from this one on.
  uint64_t next_table_index = 0;
  // Its other scans read whole tables.
  std::vector<SharedScan> scans;
  // One for each of its exchanges, from top to bottom and left to right.
  std::vector<Input> inputs;
  Routing routing;
};

// The number goes up with each change to fragments or their rows, since builds with one version may differ in those.
inline std::string OwnRelease() { return std::string(Version()) + " (exchange 2)"; }

// This much is the same in every release. A server refuses the fragments of another.
struct FragmentRequest {
  std::string release;
  FragmentKey key;
  bool is_urgent = false;
  std::string fragment;
};

struct FragmentAnswer {
  std::vector<Bucket> buckets;
  bool is_held = false;
  std::string bloom_filter;
  // What it read from other servers.
  uint64_t fetched_bytes = 0;
};

}  // namespace fulmar::sql::distributed
