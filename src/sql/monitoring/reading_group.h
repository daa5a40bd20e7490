#pragma once

#include <duckdb/common/allocator.hpp>
#include <optional>
#include <span>

#include "sql/monitoring/counter.h"

namespace fulmar::sql {

// The state of an aggregate that needs its readings together. Its memory comes from an allocator that outlives it, and
// unlike an arena's is freed after each frame of a window. DuckDB may move it as bytes. Not thread-safe.
class ReadingGroup {
 public:
  std::span<Reading> Readings() { return {reinterpret_cast<Reading*>(memory_.get()), count_}; }
  std::span<const Reading> Readings() const { return {reinterpret_cast<const Reading*>(memory_.get()), count_}; }

  void Add(Reading reading, duckdb::Allocator& allocator);
  // The same for a reading that may be added to others of its place, so that memory grows only with the places.
  void Tally(Reading reading, duckdb::Allocator& allocator);
  // Leaves one reading for each place, ascending, with the total of their values. No place may be NaN.
  std::span<const Reading> Tallies();
  void Merge(const ReadingGroup& other, duckdb::Allocator& allocator);

  // Throws unless it is from 0 to 1, and the same each time.
  void SetQuantile(double quantile);
  double Quantile() const { return quantile_.value_or(0); }

 private:
  size_t Capacity() const { return memory_.GetSize() / sizeof(Reading); }
  void Reserve(size_t count, duckdb::Allocator& allocator);

  duckdb::AllocatedData memory_;
  size_t count_ = 0;
  std::optional<double> quantile_;
};

}  // namespace fulmar::sql
