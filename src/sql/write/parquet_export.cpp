#include "sql/write/parquet_export.h"

#include <atomic>
#include <duckdb/catalog/catalog.hpp>
#include <duckdb/catalog/catalog_entry/copy_function_catalog_entry.hpp>
#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <duckdb/common/type_visitor.hpp>
#include <duckdb/common/types/decimal.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <utility>

namespace fulmar::sql {
namespace {

using duckdb::LogicalType;
using SelectList = duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>;

// DuckDB's own callback, which is the same for every database.
std::atomic<duckdb::copy_to_select_t> select_for_parquet;

bool IsWideInteger(const LogicalType& type) {
  return type.id() == duckdb::LogicalTypeId::HUGEINT || type.id() == duckdb::LogicalTypeId::UHUGEINT;
}

SelectList SelectExactly(duckdb::CopyToSelectInput& input) {
  SelectList exact;
  bool has_changed = false;
  for (auto& column : input.select_list) {
    if (duckdb::TypeVisitor::Contains(column->GetReturnType(), IsWideInteger)) {
      const LogicalType type = duckdb::TypeVisitor::VisitReplace(column->GetReturnType(), [](const LogicalType& part) {
        return IsWideInteger(part) ? LogicalType::DECIMAL(duckdb::Decimal::MAX_WIDTH_DECIMAL, 0) : part;
      });
      const duckdb::Identifier name = column->GetAlias();
      column = duckdb::BoundCastExpression::AddCastToType(input.context, std::move(column), type);
      column->SetAlias(name);
      has_changed = true;
    }
    exact.push_back(column->Copy());
  }
  // An empty list stands for no change.
  SelectList selected = select_for_parquet.load()(input);
  if (selected.empty() && has_changed) return exact;
  return selected;
}

}  // namespace

void ExportWideIntegersExactly(duckdb::DatabaseInstance& database) {
  const auto transaction = duckdb::CatalogTransaction::GetSystemTransaction(database);
  auto& schema =
      duckdb::Catalog::GetSystemCatalog(database).GetSchema(transaction, duckdb::Identifier::DefaultSchema());
  auto& parquet = schema.GetEntry(transaction, duckdb::CatalogType::COPY_FUNCTION_ENTRY, "parquet")
                      ->Cast<duckdb::CopyFunctionCatalogEntry>();
  select_for_parquet = std::exchange(parquet.function.copy_to_select, SelectExactly);
}

}  // namespace fulmar::sql
