#pragma once

#include <cstddef>
#include <duckdb/common/types/vector.hpp>
#include <duckdb/main/client_context.hpp>
#include <duckdb/planner/expression.hpp>
#include <functional>
#include <vector>

namespace fulmar::sql {

// A bound expression that DuckDB evaluates with no query around it. Immutable and thread-safe.
class Computation {
 public:
  // The value for the expression's references to `input`, which have the type `type`.
  using Reader = std::function<duckdb::Value(size_t input, const duckdb::LogicalType& type, size_t row)>;

  explicit Computation(duckdb::unique_ptr<duckdb::Expression> expression);

  bool IsConstant() const { return inputs_.empty() && !IsVolatile(); }
  bool IsVolatile() const { return expression_->IsVolatile(); }
  const duckdb::vector<duckdb::LogicalType>& InputTypes() const { return types_; }
  const duckdb::LogicalType& ResultType() const { return expression_->GetReturnType(); }

  // For up to STANDARD_VECTOR_SIZE rows. Throws what the expression does, and if a value has another type.
  duckdb::Vector Evaluate(duckdb::ClientContext& context, size_t row_count, const Reader& read) const;

 private:
  duckdb::unique_ptr<duckdb::Expression> expression_;  // Its references are positions in the two below.
  std::vector<size_t> inputs_;
  duckdb::vector<duckdb::LogicalType> types_;
};

}  // namespace fulmar::sql
