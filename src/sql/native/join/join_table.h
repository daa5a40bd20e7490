#pragma once

#include <atomic>
#include <duckdb/common/vector/dictionary_vector.hpp>
#include <optional>

#include "engine/join/join_index.h"
#include "sql/native/join/build_rows.h"

namespace fulmar::sql {

// The build side of a join, ready to be probed. Its columns are dictionaries whose codes are the rows' places, so that
// a value is fetched only where an operator above needs it. Thread-safe. The plan must outlive it.
class JoinTable {
 public:
  // Frees the rows' chunks, and hands the plan's filters their keys. It works on DuckDB's threads. The rows must
  // outlive its last use.
  JoinTable(duckdb::ClientContext& context, const JoinPlan& plan, BuildRows& rows);

  size_t Size() const { return size_; }
  bool HasNullKey() const { return has_null_key_; }
  const KeyCoding& Coding() const { return coding_; }
  const engine::JoinIndex& Index() const { return *index_; }

  // The place after the last, where a left or full join has a row of NULLs.
  uint32_t NullPlace() const { return static_cast<uint32_t>(size_); }
  // For a column that the plan gives or tests. The target refers to `places`.
  void Read(size_t column, const duckdb::SelectionVector& places, size_t count, duckdb::Vector& target) const {
    target.Dictionary(columns_[column], places, count);
  }

  // These two are for a plan that tracks build rows.
  bool IsMatched(size_t place) const { return std::atomic_ref(matched_[place]).load(std::memory_order_relaxed) != 0; }
  void Match(size_t place) const { std::atomic_ref(matched_[place]).store(1, std::memory_order_relaxed); }

 private:
  size_t size_;
  bool has_null_key_;
  KeyCoding coding_;
  std::optional<engine::JoinIndex> index_;
  std::vector<duckdb::buffer_ptr<duckdb::DictionaryEntry>> columns_;
  mutable engine::Buffer<uint8_t> matched_;
};

}  // namespace fulmar::sql
