#include "sql/write/accept_rows.h"

#include <duckdb/common/vector_operations/vector_operations.hpp>
#include <mutex>
#include <optional>

#include "sql/errors.h"

namespace fulmar::sql {
namespace {

struct KeptState final : duckdb::GlobalOperatorState {
  std::mutex mutex;
  std::optional<duckdb::ColumnDataCollection> rows;
};

}  // namespace

AcceptRows::AcceptRows(duckdb::PhysicalPlan& plan, const PhysicalOperator& child, const catalog::TableDefinition& table,
                       bool keeps_rows)
    : PhysicalOperator(plan, duckdb::PhysicalOperatorType::EXTENSION, child.types, child.estimated_cardinality),
      table_name_(table.name),
      keeps_rows_(keeps_rows) {
  for (size_t position = 0; position < table.columns.size(); ++position) {
    if (table.columns[position].not_null) required_.push_back({position, table.columns[position].name});
  }
}

duckdb::ColumnDataCollection& AcceptRows::KeptRows() const { return op_state->Cast<KeptState>().rows.value(); }

duckdb::OrderPreservationType AcceptRows::OperatorOrder() const {
  return keeps_rows_ ? duckdb::OrderPreservationType::FIXED_ORDER : duckdb::OrderPreservationType::INSERTION_ORDER;
}

duckdb::unique_ptr<duckdb::GlobalOperatorState> AcceptRows::GetGlobalOperatorState(
    duckdb::ClientContext& context) const {
  auto state = duckdb::make_uniq<KeptState>();
  if (keeps_rows_) state->rows.emplace(context, types);
  return state;
}

duckdb::OperatorResultType AcceptRows::Execute(duckdb::ExecutionContext& /*context*/, duckdb::DataChunk& input,
                                               duckdb::DataChunk& output, duckdb::GlobalOperatorState& global,
                                               duckdb::OperatorState& /*local*/) const {
  for (const RequiredColumn& column : required_) {
    if (duckdb::VectorOperations::HasNull(input.data[column.position])) {
      ThrowForDuckDb(Error(sqlstate::kNotNullViolation,
                           R"(null value in column "{}" of table "{}" violates its NOT NULL constraint)", column.name,
                           table_name_));
    }
  }
  if (auto& kept = global.Cast<KeptState>(); kept.rows) {
    const std::scoped_lock lock(kept.mutex);
    kept.rows->Append(input);
  }
  output.Reference(input);
  return duckdb::OperatorResultType::NEED_MORE_INPUT;
}

}  // namespace fulmar::sql
