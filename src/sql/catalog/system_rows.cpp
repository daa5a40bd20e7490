#include "sql/catalog/system_rows.h"

#include <array>

#include "catalog/zone.h"
#include "sql/access/system_access.h"
#include "sql/catalog/columns.h"
#include "sql/catalog/indexes.h"
#include "sql/catalog/merge_rules.h"
#include "sql/catalog/partition_keys.h"
#include "sql/catalog/system_commits.h"
#include "sql/catalog/system_replication.h"
#include "sql/catalog/table_options.h"
#include "sql/distributed/system_nodes.h"
#include "sql/external/reports.h"
#include "sql/queries/system_queries.h"
#include "sql/rollups/system_rollups.h"
#include "sql/rules/upkeep.h"
#include "sql/streams/reports.h"
#include "sql/types.h"

namespace fulmar::sql {
namespace {

using catalog::Transaction;
using duckdb::ClientContext;
using duckdb::LogicalType;
using duckdb::Value;
using AddRow = SystemTable::AddRow;

// A bound that was cut short may not be a value of its type. Such bytes are shown as a BLOB's are.
Value KeyText(const format::Key& key, const LogicalType& type) {
  if (type.InternalType() == duckdb::PhysicalType::VARCHAR) {
    const auto& bytes = std::get<std::string>(key);
    const bool is_text = type.id() == duckdb::LogicalTypeId::VARCHAR && Value::StringIsValid(bytes);
    return {is_text ? bytes : Value::BLOB_RAW(bytes).ToString()};
  }
  return {FromKey(key, type).ToString()};
}

uint64_t BufferedRows(const catalog::TableSnapshot& table) {
  uint64_t rows = 0;
  for (auto segment = static_cast<catalog::TabletPosition>(table.StoredTabletCount()); segment < table.TabletCount();
       ++segment) {
    rows += table.TabletRows(segment) - table.Dead(segment).Count();
  }
  return rows;
}

void ListTables(ClientContext& /*context*/, const Transaction& transaction, const AddRow& add_row) {
  const auto snapshot = transaction.Current();
  for (const auto& table : snapshot->Tables()) {
    const catalog::TableDefinition& definition = table->Definition();
    const bool is_own = !definition.IsExternal();
    add_row({definition.schema, definition.name, is_own ? Number(table->Rows()) : Value(),
             Number(is_own ? table->StoredTabletCount() : 0), Number(is_own ? table->FileBytes() : 0),
             TextList(definition.partition_by), TextList(ColumnNames(definition, definition.sorted_by)),
             TextList(BloomColumns(definition)), Number(definition.tablet_rows),
             std::string(definition.forced_encoding ? format::EncodingName(*definition.forced_encoding) : "auto"),
             TextList(ColumnNames(definition, definition.primary_key)),
             definition.Merges() ? Value(DescribeMergeRules(definition)) : Value(),
             Value::BOOLEAN(definition.is_resident), Number(BufferedRows(*table)), Number(table->DeadRows())});
  }
}

void ListTablets(ClientContext& context, const Transaction& transaction, const AddRow& add_row) {
  const auto snapshot = transaction.Current();
  for (const auto& table : snapshot->Tables()) {
    const catalog::TableDefinition& definition = table->Definition();
    if (definition.IsExternal()) continue;
    const std::vector<PartitionKey> keys = BindPartitionKeys(*context.db, definition);
    transaction.VisitTablets(definition.id, [&](const catalog::TabletRecord& tablet) {
      const catalog::TabletPosition position = table->Locate({.tablet = tablet.id}).value().tablet;
      duckdb::vector<Value> partition;
      for (size_t level = 0; level < keys.size(); ++level) {
        const auto& value = tablet.partition[level];
        partition.push_back(value ? KeyText(*value, keys[level].expression->GetReturnType()) : Value());
      }
      add_row({definition.schema, definition.name, Number(position),
               Value::LIST(LogicalType::VARCHAR, std::move(partition)), Number(tablet.summary.rows),
               Number(tablet.summary.file_bytes), tablet.file, Number(table->Dead(position).Count())});
    });
  }
}

void ListTabletColumns(ClientContext& /*context*/, const Transaction& transaction, const AddRow& add_row) {
  const auto snapshot = transaction.Current();
  for (const auto& table : snapshot->Tables()) {
    const catalog::TableDefinition& definition = table->Definition();
    if (definition.IsExternal()) continue;
    const auto types = RestoreColumns(definition).GetColumnTypes();
    uint64_t position = 0;
    transaction.VisitTablets(definition.id, [&](const catalog::TabletRecord& tablet) {
      for (size_t column = 0; column < types.size(); ++column) {
        const format::ColumnSummary* stored = catalog::FindSummary(tablet.summary, definition.columns[column].id);
        if (stored == nullptr) continue;
        const bool shows_bounds = stored->has_bounds && HasOrderedKeys(types[column]);
        add_row({definition.schema, definition.name, Number(position), definition.columns[column].name,
                 stored->encoding, Number(stored->stored_bytes), Number(stored->null_count),
                 shows_bounds ? KeyText(stored->minimum, types[column]) : Value(),
                 shows_bounds ? KeyText(stored->maximum, types[column]) : Value()});
      }
      ++position;
    });
  }
}

}  // namespace

std::span<const SystemTable> SystemTables() {
  const LogicalType text = LogicalType::VARCHAR;
  const LogicalType texts = LogicalType::LIST(text);
  const LogicalType number = LogicalType::BIGINT;
  static const auto kTables = std::to_array<SystemTable>({
      {"tables",
       {{"schema_name", text},
        {"table_name", text},
        {"rows", number},
        {"tablets", number},
        {"bytes", number},
        {"partitioned_by", texts},
        {"sorted_by", texts},
        {"bloom", texts},
        {"tablet_rows", number},
        {"encoding", text},
        {"primary_key", texts},
        {"merge", text},
        {"serving", LogicalType::BOOLEAN},
        {"buffered_rows", number},
        {"dead_rows", number}},
       ListTables},
      {"tablets",
       {{"schema_name", text},
        {"table_name", text},
        {"tablet", number},
        {"partition", texts},
        {"rows", number},
        {"bytes", number},
        {"file", text},
        {"dead_rows", number}},
       ListTablets},
      {"tablet_columns",
       {{"schema_name", text},
        {"table_name", text},
        {"tablet", number},
        {"column_name", text},
        {"encoding", text},
        {"bytes", number},
        {"null_count", number},
        {"minimum", text},
        {"maximum", text}},
       ListTabletColumns},
      Upkeep::CompactionTable(),
      Upkeep::CheckTable(),
      CommitsTable(),
      ReplicationTable(),
      distributed::NodesTable(),
      IndexesTable(),
      StreamsTable(),
      external::TablesReport(),
      external::PartitionsReport(),
      external::FilesReport(),
      rollups::RollupsTable(),
      access::UsersTable(),
      access::GrantsTable(),
      access::TokensTable(),
      QueriesTable(),
  });
  return kTables;
}

}  // namespace fulmar::sql
