#include "sql/served_insert/computation.h"

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "base/error.h"

namespace fulmar::sql {

Computation::Computation(duckdb::unique_ptr<duckdb::Expression> expression) : expression_(std::move(expression)) {
  duckdb::ExpressionIterator::VisitExpressionMutable<duckdb::BoundReferenceExpression>(
      expression_, [&](duckdb::BoundReferenceExpression& reference, duckdb::unique_ptr<duckdb::Expression>& /*slot*/) {
        inputs_.push_back(std::exchange(reference.IndexMutable(), inputs_.size()));
        types_.push_back(reference.GetReturnType());
      });
}

duckdb::Vector Computation::Evaluate(duckdb::ClientContext& context, size_t row_count, const Reader& read) const {
  duckdb::DataChunk chunk;
  if (!types_.empty()) chunk.Initialize(duckdb::Allocator::DefaultAllocator(), types_, row_count);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    for (size_t row = 0; row < row_count; ++row) {
      const duckdb::Value value = read(inputs_[i], types_[i], row);
      if (!value.IsNull() && value.type() != types_[i]) {
        throw Error(sqlstate::kTypeMismatch, "the expression was bound for {}", types_[i].ToString());
      }
      chunk.data[i].Append(value);
    }
  }
  chunk.SetChildCardinality(row_count);
  duckdb::Vector result(expression_->GetReturnType(), row_count);
  duckdb::ExpressionExecutor(context, *expression_).ExecuteExpression(chunk, result);
  return result;
}

}  // namespace fulmar::sql
