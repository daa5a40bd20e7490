#pragma once

#include <duckdb/common/types.hpp>
#include <span>

#include "sql/served/run.h"
#include "sql/value.h"

namespace fulmar::sql::served {

// Turns one register into a column of a client's values. Thread-safe.
class Output {
 public:
  Output(Register source, duckdb::LogicalType type, bool is_utc);

  // The batch has room for the run's rows. Strings that it already holds are reused.
  void Write(Run& run, size_t column, Batch& batch) const;

 private:
  using Writer = void (*)(const format::Column& source, size_t row, const duckdb::LogicalType& type, Value& out);

  void WriteThroughDuckDb(Run& run, size_t column, Batch& batch) const;

  Register source_;
  duckdb::LogicalType type_;
  // Null for the rarer types.
  Writer writer_;
};

}  // namespace fulmar::sql::served
