#pragma once

#include <duckdb/execution/operator/join/physical_hash_join.hpp>
#include <memory>
#include <optional>
#include <vector>

#include "sql/scan/scan_plan.h"

namespace fulmar::sql {

struct JoinColumn {
  bool operator==(const JoinColumn&) const = default;

  bool is_build = false;
  size_t position = 0;
};

// The columns of the two sides that a hash join gives, in this order. A mark join then gives its mark.
struct JoinOutputs {
  explicit JoinOutputs(const duckdb::PhysicalHashJoin& join);

  // Nothing for a mark.
  std::optional<JoinColumn> At(size_t output) const;

  std::vector<size_t> probe;
  std::vector<size_t> build;
};

// What the native engine needs to know of one of DuckDB's hash joins, which must outlive it.
struct JoinPlan {
  struct Key {
    const duckdb::Expression* probe = nullptr;
    const duckdb::Expression* build = nullptr;
    bool matches_null = false;
    // Whether it is a string or an integer of 128 bits, and so takes its number from a TextIndex.
    bool is_text = false;
    // Null unless some scan waits for it.
    std::shared_ptr<JoinKeys> filter;
    uint64_t filtered_rows = 0;
    // Set where rows are grouped after they are filtered, since half a group would have totals that never were.
    bool must_drop_alike = false;
  };

  // Nothing unless the engine can do it.
  static std::optional<JoinPlan> Of(const duckdb::PhysicalHashJoin& join);

  // Whether it gives a row for each pair that matches.
  bool GivesPairs() const;
  // Whether it gives rows of that side, once each, depending on whether they have a match.
  bool TracksProbeRows() const;
  bool TracksBuildRows() const;

  duckdb::JoinType type;
  JoinOutputs outputs;
  duckdb::vector<duckdb::LogicalType> build_types;
  std::vector<Key> keys;
  // What else a pair must meet, if anything, over `residual_columns`.
  duckdb::unique_ptr<duckdb::Expression> residual;
  std::vector<JoinColumn> residual_columns;
  duckdb::vector<duckdb::LogicalType> residual_types;
};

bool IsEquality(const duckdb::JoinCondition& condition);

}  // namespace fulmar::sql
