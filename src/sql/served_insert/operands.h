#pragma once

#include <cstddef>
#include <duckdb/common/types/value.hpp>
#include <duckdb/main/client_context.hpp>

#include "sql/served/select.h"

namespace fulmar::sql {

// What varies between runs of one plan: the statement's parameters or else its literals, and after those now().
// It borrows its arguments.
class Operands {
 public:
  Operands(duckdb::ClientContext& context, const ServedRequest& request)
      : context_(context), request_(request), now_(Zoned{request.now_microseconds}) {}

  duckdb::ClientContext& Context() const { return context_; }
  const ServedRequest& Request() const { return request_; }

  size_t NowIndex() const { return request_.values.size(); }
  const Value& At(size_t index) const { return index == NowIndex() ? now_ : request_.values[index]; }
  // The same in every run.
  Type TypeAt(size_t index) const;
  // What DuckDB would bind in its place.
  duckdb::Value SqlValueAt(size_t index) const;

 private:
  duckdb::ClientContext& context_;
  const ServedRequest& request_;
  Value now_;
};

}  // namespace fulmar::sql
