#include "sql/catalog/system_rows.h"

#include <fmt/format.h>

#include <array>
#include <unordered_map>

#include "catalog/zone.h"
#include "sql/access/principal.h"
#include "sql/access/system_access.h"
#include "sql/catalog/columns.h"
#include "sql/catalog/indexes.h"
#include "sql/catalog/merge_rules.h"
#include "sql/catalog/partition_keys.h"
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

// Puts commits into words. It must see them in order, since a change gives only the id of what it is about.
class CommitDescriber {
 public:
  explicit CommitDescriber(const catalog::Snapshot& latest) : latest_(latest) {}

  std::vector<std::string> Describe(const catalog::Commit& commit) {
    has_seen_all_ |= commit.number == 1;
    verb_for_rows_ = "";
    for (const catalog::Change& change : commit.changes) {
      if (std::holds_alternative<catalog::BufferFlushed>(change)) verb_for_rows_ = "flush";
      const auto* removed = std::get_if<catalog::TabletRemoved>(&change);
      if (removed != nullptr && !removed->is_external) verb_for_rows_ = "compact";
    }
    for (const catalog::Change& change : commit.changes) std::visit([&](const auto& kind) { Add(kind); }, change);
    return std::exchange(lines_, {});
  }

 private:
  void Add(const catalog::SchemaDefinition& schema) { Define(schema.id, "schema " + schema.name); }
  void Add(const catalog::TableDefinition& table) { Define(table.id, NameOf(table)); }
  void Add(const catalog::ViewDefinition& view) {
    Define(view.id,
           view.schema == access::kSchema ? view.sql + " " + view.name : "view " + view.schema + "." + view.name);
  }
  void Add(const catalog::ObjectDropped& drop) { lines_.push_back("drop " + NameOf(drop.id)); }
  void Add(const catalog::TabletAdded& added) { ChangeRows("append to", added.table); }
  void Add(const catalog::TabletRemoved& removed) { ChangeRows("take files from", removed.table); }
  void Add(const catalog::RowsDeleted& deleted) { ChangeRows("delete from", deleted.table); }
  void Add(const auto& change) { ChangeRows("mark", change.table); }

  void Define(catalog::ObjectId id, const std::string& name) {
    const bool is_new = names_.insert_or_assign(id, name).second;
    const char* first_verb = has_seen_all_ ? "create " : "create or alter ";
    lines_.push_back((is_new ? first_verb : "alter ") + name);
  }

  void ChangeRows(std::string_view verb, catalog::TableId table) {
    std::string line = fmt::format("{} {}", verb_for_rows_.empty() ? verb : verb_for_rows_, NameOf(table));
    if (lines_.empty() || lines_.back() != line) lines_.push_back(std::move(line));
  }

  static std::string NameOf(const catalog::TableDefinition& table) {
    return "table " + table.schema + "." + table.name;
  }

  std::string NameOf(catalog::ObjectId id) const {
    if (const auto known = names_.find(id); known != names_.end()) return known->second;
    const catalog::Snapshot::Table table = latest_.FindTable(id);
    return table ? NameOf(table->Definition()) : fmt::format("object {}", id);
  }

  const catalog::Snapshot& latest_;
  // False when the first commits are no longer kept.
  bool has_seen_all_ = false;
  std::unordered_map<catalog::ObjectId, std::string> names_;
  std::vector<std::string> lines_;
  // Set for a commit that only moves rows.
  std::string_view verb_for_rows_;
};

void ListCommits(ClientContext& /*context*/, const Transaction& transaction, const AddRow& add_row) {
  const auto snapshot = transaction.Current();
  CommitDescriber describer(*snapshot);
  transaction.VisitCommits([&](const catalog::Commit& commit) {
    uint64_t tablets = 0;
    uint64_t rows = 0;
    for (const catalog::Change& change : commit.changes) {
      if (const auto* added = std::get_if<catalog::TabletAdded>(&change)) {
        ++tablets;
        rows += added->tablet.summary.rows;
      }
    }
    add_row({Number(commit.number), Instant(commit.time_microseconds), TextList(describer.Describe(commit)),
             Number(tablets), Number(rows)});
  });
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
      {"compaction",
       {{"schema_name", text},
        {"table_name", text},
        {"rewrites", number},
        {"rows_rewritten", number},
        {"compaction_error", text},
        {"rule_passes", number},
        {"rules_error", text}},
       Upkeep::ListTables},
      {"check", {{"file", text}, {"table_name", text}, {"problem", text}}, Upkeep::ListProblems},
      {"commits",
       {{"number", number},
        {"committed_at", LogicalType::TIMESTAMP_TZ},
        {"changes", texts},
        {"tablets_added", number},
        {"rows_added", number}},
       ListCommits},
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
