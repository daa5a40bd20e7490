#include "sql/write/accept_rows.h"

#include <duckdb/common/vector_operations/vector_operations.hpp>

#include "sql/errors.h"

namespace fulmar::sql {

AcceptRows::AcceptRows(duckdb::PhysicalPlan& plan, const PhysicalOperator& child, const catalog::TableDefinition& table)
    : PhysicalOperator(plan, duckdb::PhysicalOperatorType::EXTENSION, child.types, child.estimated_cardinality),
      table_name_(table.name) {
  for (size_t position = 0; position < table.columns.size(); ++position) {
    if (table.columns[position].not_null) required_.push_back({position, table.columns[position].name});
  }
}

duckdb::OperatorResultType AcceptRows::Execute(duckdb::ExecutionContext& /*context*/, duckdb::DataChunk& input,
                                               duckdb::DataChunk& output, duckdb::GlobalOperatorState& /*global*/,
                                               duckdb::OperatorState& /*local*/) const {
  for (const RequiredColumn& column : required_) {
    if (duckdb::VectorOperations::HasNull(input.data[column.position])) {
      ThrowForDuckDb(Error(sqlstate::kNotNullViolation,
                           R"(null value in column "{}" of table "{}" violates its NOT NULL constraint)", column.name,
                           table_name_));
    }
  }
  output.Reference(input);
  return duckdb::OperatorResultType::NEED_MORE_INPUT;
}

}  // namespace fulmar::sql
