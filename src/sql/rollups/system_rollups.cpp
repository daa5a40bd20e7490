#include "sql/rollups/system_rollups.h"

#include "sql/rollups/registry.h"
#include "sql/rules/upkeep.h"

namespace fulmar::sql::rollups {
namespace {

using duckdb::LogicalType;
using duckdb::Value;

Value SortOrderOf(const Shape& shape) {
  duckdb::vector<Value> names;
  for (const uint32_t key : shape.sorted_by) names.emplace_back(shape.names[key]);
  return Value::LIST(LogicalType::VARCHAR, std::move(names));
}

void ListRollups(duckdb::ClientContext& context, const catalog::Transaction& transaction,
                 const SystemTable::AddRow& add_row) {
  for (const catalog::Snapshot::Table& table : transaction.Current()->Tables()) {
    const catalog::TableDefinition& base = table->Definition();
    for (const catalog::RollupDefinition& definition : base.rollups) {
      const std::shared_ptr<Rollup> rollup = Registry::Of(*context.db).Get(base, definition);
      rollup->Load();
      const table::RollupParts::Coverage coverage = rollup->Parts()->CoverageOf(*table);
      std::optional<std::string> failure = Upkeep::Of(*context.db).RollupFailure(base.id);
      if (!failure) failure = rollup->Failure();
      add_row({definition.schema, definition.name, base.schema, base.name, Number(table->StoredTabletCount()),
               Number(coverage.tablets), Number(table->Rows()), Number(coverage.rows), Number(coverage.groups),
               Number(coverage.bytes), Number(rollup->Uses()), failure ? AnyText(*failure) : Value(),
               SortOrderOf(rollup->Computes()), definition.time_zone, definition.sql});
    }
  }
}

}  // namespace

SystemTable RollupsTable() {
  const LogicalType text = LogicalType::VARCHAR;
  const LogicalType number = LogicalType::BIGINT;
  return {"rollups",
          {{"schema_name", text},
           {"view_name", text},
           {"table_schema", text},
           {"table_name", text},
           {"tablets", number},
           {"tablets_built", number},
           {"rows", number},
           {"rows_covered", number},
           {"groups", number},
           {"bytes", number},
           {"uses", number},
           {"error", text},
           {"sorted_by", LogicalType::LIST(text)},
           {"time_zone", text},
           {"query", text}},
          ListRollups};
}

}  // namespace fulmar::sql::rollups
