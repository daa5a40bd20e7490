#pragma once

#include <optional>

#include "sql/rollups/shape.h"

namespace fulmar::sql::rollups {

// Computes a session's expressions over a table from a rollup's keys instead. Its arguments must outlive it.
//
// 0 and -0 are one group, so a float key stands for its rows only where they can't be told apart: `is_compared` says
// that the value is just compared, or grouped by.
class KeyMapper {
 public:
  // Throws a Mismatch if the session's settings give expressions another meaning.
  KeyMapper(duckdb::ClientContext& context, const Shape& shape);

  bool IsUtc() const { return dialect_.IsUtc(); }
  // Whether one of the rollup's expressions has the values that it would have in this session.
  bool MeansTheSame(const duckdb::Expression& expression) const;

  // Throws a Mismatch that names a column if the keys don't decide the value.
  ExpressionPointer Map(const duckdb::Expression& expression, bool is_compared) const;
  // Null unless the expression is a key, or a function of time at a key's grain or a coarser one.
  ExpressionPointer TryUnit(const duckdb::Expression& expression, bool is_compared) const;
  // Whether it reads the table only through such expressions.
  bool KnowsColumnsOf(const duckdb::Expression& expression) const;

  // The key with the finest buckets of a moment that is no key itself, if their bounds are known.
  std::optional<size_t> BucketsToBound(const duckdb::Expression& moment) const;

 private:
  void MapInPlace(ExpressionPointer& expression, bool is_compared) const;
  bool HasBucketsOf(size_t key, const duckdb::Expression& moment) const;

  duckdb::ClientContext& context_;
  const Shape& shape_;
  const Dialect dialect_;
};

// Whether the expression's value is the same for arguments that are equal.
bool OnlyCompares(const duckdb::Expression& expression);

}  // namespace fulmar::sql::rollups
