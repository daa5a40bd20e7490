#include "sql/catalog/system_tables.h"

#include <duckdb/common/types/column/column_data_collection.hpp>
#include <duckdb/function/function_set.hpp>
#include <duckdb/function/replacement_scan.hpp>
#include <duckdb/function/table_function.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>

#include "sql/access/session_rights.h"
#include "sql/catalog/attach.h"
#include "sql/catalog/system_rows.h"
#include "sql/catalog/table_access.h"
#include "sql/errors.h"

namespace fulmar::sql {
namespace {

struct SystemTableInfo final : duckdb::TableFunctionInfo {
  explicit SystemTableInfo(const SystemTable& source) : table(source) {}

  const SystemTable& table;
};

struct SystemTableBinding final : duckdb::TableFunctionData {
  SystemTableBinding(const SystemTable& source, duckdb::vector<duckdb::LogicalType> column_types)
      : table(source), types(std::move(column_types)) {}

  const SystemTable& table;
  duckdb::vector<duckdb::LogicalType> types;
  // Empty, or a schema and a table's name.
  duckdb::vector<duckdb::Value> arguments;
};

// The rows are gathered at the start, in memory that DuckDB counts and can spill.
struct SystemTableScan final : duckdb::GlobalTableFunctionState {
  SystemTableScan(duckdb::ClientContext& context, const SystemTableBinding& binding) : rows(context, binding.types) {}

  duckdb::ColumnDataCollection rows;
  duckdb::ColumnDataScanState position;
};

duckdb::Identifier FunctionName(const SystemTable& table) {
  return duckdb::Identifier(fmt::format("fulmar_{}", table.name));
}

duckdb::unique_ptr<duckdb::FunctionData> Bind(duckdb::ClientContext& /*context*/, duckdb::TableFunctionBindInput& input,
                                              duckdb::vector<duckdb::LogicalType>& types,
                                              duckdb::vector<duckdb::Identifier>& names) {
  const SystemTable& table = input.info->Cast<SystemTableInfo>().table;
  for (const auto& [name, type] : table.columns) {
    names.emplace_back(name);
    types.push_back(type);
  }
  auto binding = duckdb::make_uniq<SystemTableBinding>(table, types);
  binding->arguments = input.inputs;
  return binding;
}

std::optional<size_t> FindColumn(const SystemTable& table, const char* name) {
  const auto found = std::ranges::find_if(table.columns, [&](const auto& column) { return column.first == name; });
  return found == table.columns.end() ? std::nullopt : std::optional(found - table.columns.begin());
}

// Passes on the rows that the user may see.
SystemTable::AddRow Filtered(duckdb::ClientContext& context, const SystemTable& table,
                             const catalog::Transaction& transaction, SystemTable::AddRow add_row) {
  const auto rights = access::RightsOf(context);
  if (table.heeds_rights || rights->IsAdministrator()) return add_row;
  const std::optional<size_t> name = FindColumn(table, "table_name");
  std::optional<size_t> schema = FindColumn(table, "table_schema");
  if (!schema) schema = FindColumn(table, "schema_name");
  if (!schema || !name) rights->RequireAdministrator(fmt::format("reading system.{}", table.name));
  return [=, snapshot = transaction.Current()](const std::vector<duckdb::Value>& row) {
    const auto about = snapshot->FindTable(row[schema.value()].ToString(), row[name.value()].ToString());
    if (about && rights->Has(access::Privilege::kRead, access::Object::Of(about->Definition()))) add_row(row);
  };
}

void ListRows(duckdb::ClientContext& context, const SystemTableBinding& binding, const SystemTable::AddRow& add_any) {
  const catalog::Transaction& transaction = TransactionOf(context);
  const SystemTable::AddRow add_row = Filtered(context, binding.table, transaction, add_any);
  if (binding.table.list_rows != nullptr) return binding.table.list_rows(context, transaction, add_row);
  const auto snapshot = transaction.Current();
  if (binding.arguments.empty()) {
    for (const auto& table : snapshot->Tables()) binding.table.list_table(*table, add_row);
  } else if (const auto table = snapshot->FindTable(binding.arguments[0].ToString(), binding.arguments[1].ToString())) {
    binding.table.list_table(*table, add_row);
  }
}

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> GatherRows(duckdb::ClientContext& context,
                                                                duckdb::TableFunctionInitInput& input) {
  const auto& binding = input.bind_data->Cast<SystemTableBinding>();
  auto scan = duckdb::make_uniq<SystemTableScan>(context, binding);
  duckdb::DataChunk chunk;
  chunk.Initialize(context, binding.types);
  size_t pending = 0;
  const auto flush = [&] {
    context.InterruptCheck();
    chunk.CheckCardinality(std::exchange(pending, 0));
    scan->rows.Append(chunk);
    chunk.Reset();
  };
  const auto add_row = [&](const std::vector<duckdb::Value>& row) {
    for (size_t column = 0; column < row.size(); ++column) chunk.data[column].Append(row[column]);
    if (++pending == STANDARD_VECTOR_SIZE) flush();
  };
  CalledByDuckDb([&] { ListRows(context, binding, add_row); });
  flush();
  scan->rows.InitializeScan(scan->position);
  return scan;
}

void Scan(duckdb::ClientContext& /*context*/, duckdb::TableFunctionInput& input, duckdb::DataChunk& output) {
  auto& scan = input.global_state->Cast<SystemTableScan>();
  scan.rows.Scan(scan.position, output);
}

// `system` is DuckDB's own catalog. Views in it would be on every search path, where their names would get in the way
// of users' tables, so the qualified names are resolved here instead, once DuckDB has failed to find them.
duckdb::unique_ptr<duckdb::TableRef> ResolveName(duckdb::ClientContext& /*context*/,
                                                 duckdb::ReplacementScanInput& input,
                                                 duckdb::optional_ptr<duckdb::ReplacementScanData> /*data*/) {
  for (const SystemTable& table : SystemTables()) {
    if (!duckdb::StringUtil::CIEquals(duckdb::ReplacementScan::GetFullPath(input),
                                      fmt::format("system.{}", table.name))) {
      continue;
    }
    auto call = duckdb::make_uniq<duckdb::TableFunctionRef>();
    call->function = duckdb::make_uniq<duckdb::FunctionExpression>(
        FunctionName(table), duckdb::vector<duckdb::unique_ptr<duckdb::ParsedExpression>>());
    return call;
  }
  return nullptr;
}

}  // namespace

void RegisterSystemTables(duckdb::DatabaseInstance& instance) {
  duckdb::ExtensionLoader loader(instance, kDatabaseName);
  for (const SystemTable& table : SystemTables()) {
    duckdb::TableFunctionSet overloads(FunctionName(table));
    const auto add_overload = [&](const duckdb::vector<duckdb::LogicalType>& parameters) {
      duckdb::TableFunction function(FunctionName(table), parameters, Scan, Bind, GatherRows);
      function.function_info = duckdb::make_shared_ptr<SystemTableInfo>(table);
      overloads.AddFunction(std::move(function));
    };
    add_overload({});
    if (table.list_table != nullptr) add_overload({duckdb::LogicalType::VARCHAR, duckdb::LogicalType::VARCHAR});
    loader.RegisterFunction(std::move(overloads));
  }
  instance.config.replacement_scans.emplace_back(ResolveName);
}

}  // namespace fulmar::sql
