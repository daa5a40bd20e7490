#include "sql/write/overwrite.h"

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/common/types/uuid.hpp>
#include <duckdb/main/client_context_state.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/parser/query_node/insert_query_node.hpp>
#include <duckdb/parser/statement/insert_statement.hpp>
#include <duckdb/transaction/meta_transaction.hpp>
#include <map>
#include <set>

#include "catalog/buffer_segment.h"
#include "catalog/stored_tablets.h"
#include "format/hash.h"
#include "sql/catalog/attach.h"
#include "sql/catalog/table_access.h"
#include "sql/errors.h"
#include "sql/session/own_statements.h"
#include "sql/session/parse.h"
#include "sql/write/partitioner.h"

namespace fulmar::sql {
namespace {

using catalog::TableSnapshot;
using catalog::TabletPosition;
using table::Partition;

// Far longer than any batch takes to load.
constexpr std::chrono::hours kClaimLasts{24 * 7};

// The marks that the transaction has set, none of which it can set again.
struct Claims final : duckdb::ClientContextState {
  void TransactionCommit(duckdb::MetaTransaction& /*transaction*/, duckdb::ClientContext& /*context*/) override {
    marks.clear();
  }
  void TransactionRollback(duckdb::MetaTransaction& /*transaction*/, duckdb::ClientContext& /*context*/) override {
    marks.clear();
  }

  std::set<std::pair<catalog::TableId, std::string>> marks;
};

struct Binding final : duckdb::TableFunctionData {
  catalog::TableId table = 0;
};

catalog::TableId ReplaceableTable(const duckdb::TableCatalogEntry& entry) {
  const catalog::TableDefinition& table = DefinitionOf(entry);
  if (table.Merges() || table.IsExternal()) {
    throw Error(sqlstate::kUnsupported, "the partitions of table \"{}\" can't be replaced, since it {}", table.name,
                table.Merges() ? "merges new rows into the old ones" : "is external");
  }
  return table.id;
}

// The live rows of one position of a table that are in one partition, and are all new or all old.
struct Piece {
  TabletPosition tablet = 0;
  Partition partition;
  bool is_new = false;
  format::RowRange rows;
};

// Calls `visit` with each piece of `table`, in order. The rows that `before` lacks are new.
void ForEachPiece(const table::Partitioner& partitioner, const TableSnapshot& table, const TableSnapshot& before,
                  const std::function<void(const Piece&)>& visit) {
  const size_t levels = table.Definition().partition_by.size();
  for (TabletPosition tablet = 0; tablet < table.TabletCount(); ++tablet) {
    const catalog::RowSet& dead = table.Dead(tablet);
    if (dead.Count() == table.TabletRows(tablet)) continue;
    Piece piece{tablet, Partition(levels), !before.Locate(table.Origin(tablet)), {0, table.TabletRows(tablet)}};
    const catalog::BufferSegment* segment = table.Segment(tablet);
    if (segment == nullptr) {
      for (size_t level = 0; level < levels; ++level) {
        const catalog::Zone zone = table.Stored()->PartitionZone(tablet, level);
        if (zone.has_values) piece.partition[level] = catalog::OwnedKey(zone.minimum);
      }
      visit(piece);
      continue;
    }
    const bool is_current = &segment->Definition() == &table.Definition();
    const std::vector<format::Column> keys = partitioner(
        is_current ? table.SharedDefinition() : std::make_shared<const catalog::TableDefinition>(segment->Definition()),
        segment->Columns());
    for (size_t row = 0; row < segment->Rows(); ++row) {
      if (dead.Contains(row)) continue;
      for (size_t level = 0; level < levels; ++level) {
        piece.partition[level] = keys[level].IsNull(row) ? std::nullopt : std::optional(keys[level].KeyAt(row));
      }
      piece.is_new = table.Origin(tablet).row + row >= before.BufferEnd();
      piece.rows = {row, row + 1};
      visit(piece);
    }
  }
}

// Rows that a transaction wrote earlier would look new once they had been moved from its buffer to its tablets.
void RequireRowsInPlace(const TableSnapshot& before, const TableSnapshot& after) {
  for (TabletPosition segment = before.StoredTabletCount(); segment < before.TabletCount(); ++segment) {
    if (after.Stored() == before.Stored() || after.Locate(before.Origin(segment))) continue;
    throw Error(sqlstate::kUnsupported,
                "a transaction that has written to table \"{}\" can't overwrite it with so many rows",
                before.Definition().name);
  }
}

std::string MarkOf(const Partition& partition) {
  std::string name = "local:replaced";
  for (const std::optional<format::Key>& key : partition) {
    const auto* bytes = key ? std::get_if<std::string>(&*key) : nullptr;
    name += !key ? " NULL" : fmt::format(" {}", bytes != nullptr ? format::HashBytes(*bytes) : std::get<int64_t>(*key));
  }
  return name;
}

// Two batches for a partition that has rows conflict, since both delete those. For one that is empty, a mark does it.
void ClaimEmpty(duckdb::ClientContext& context, table::Transaction& transaction, const table::Partitioner& partitioner,
                const TableSnapshot& before, const std::set<Partition>& partitions) {
  const catalog::TableId id = before.Definition().id;
  auto& claimed = context.registered_state->GetOrCreate<Claims>("fulmar_overwrite")->marks;
  const auto expires = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now() + kClaimLasts);
  std::set<Partition> replaced_once;
  for (const Partition& partition : partitions) {
    const std::string name = MarkOf(partition);
    if (!claimed.emplace(id, name).second) continue;
    const std::string last = transaction.Owner().ReadMark(id, name);
    if (!last.empty()) replaced_once.insert(partition);
    transaction.SetMark({id, name, duckdb::UUID::ToString(duckdb::UUID::GenerateRandomUUID()), expires}, last);
  }
  // A mark may be newer than the transaction's snapshot.
  const catalog::Snapshot::Table latest = transaction.Owner().Latest()->FindTable(id);
  if (replaced_once.empty() || !latest) return;
  const catalog::Snapshot::Table base = transaction.Base().FindTable(id);
  ForEachPiece(partitioner, *latest, *base, [&](const Piece& piece) {
    if (!piece.is_new || !replaced_once.contains(piece.partition)) return;
    throw Error(sqlstate::kConflict, "another transaction replaced a partition of table \"{}\"",
                before.Definition().name);
  });
}

duckdb::unique_ptr<duckdb::FunctionData> BindCall(duckdb::ClientContext& context, duckdb::TableFunctionBindInput& input,
                                                  duckdb::vector<duckdb::LogicalType>& types,
                                                  duckdb::vector<duckdb::Identifier>& names) {
  types.emplace_back(duckdb::LogicalType::BOOLEAN);
  names.emplace_back("done");
  auto binding = duckdb::make_uniq<Binding>();
  binding->table = CalledByDuckDb([&] {
    return ReplaceableTable(StoredTableNamed(context, duckdb::QualifiedName::Parse(input.inputs[0].ToString())));
  });
  return binding;
}

// It gives no rows, so DuckDB calls it once.
void RunCall(duckdb::ClientContext& context, duckdb::TableFunctionInput& input, duckdb::DataChunk& /*output*/) {
  context.ActiveTransaction().ModifyDatabase(DatabaseOf(context).GetAttached(), {});
  const catalog::Snapshot::Table before =
      TransactionOf(context).Base().FindTable(input.bind_data->Cast<Binding>().table);
  CalledByDuckDb([&] {
    if (!before || ReplacePartitions(context, *before)) return;
    throw Error(
        sqlstate::kWrongState,
        "this transaction has added no rows to table \"{}\"; call replace_partitions between the writes and COMMIT",
        before->Definition().name);
  });
}

}  // namespace

std::optional<ParsedStatement> ParseOverwrite(duckdb::ClientContext& context, const std::string& script,
                                              TokenCursor tokens) {
  const size_t begin = TokenCursor(tokens).Skip().offset;
  std::optional<ParsedStatement> statement;
  if (!tokens.Take("INSERT OVERWRITE")) return statement;
  if (!tokens.Take("INTO")) tokens.Take("TABLE");
  const ScriptPart rest = ExpectUntil(script, tokens);
  // The rest stays where it was, for the positions of errors.
  action::Query query =
      ParseQuery(context, fmt::format("{:<{}}{}", "INSERT INTO", rest.offset - begin, rest.text), begin);
  const auto* insert = dynamic_cast<const duckdb::InsertStatement*>(query.tree.get());
  if (insert == nullptr || !insert->node->returning_list.empty() || insert->node->on_conflict_info) {
    throw Error(sqlstate::kUnsupported, "INSERT OVERWRITE can't have RETURNING, ON CONFLICT or a PIVOT without IN")
        .At(begin);
  }
  query.overwrites = true;
  statement.emplace().command = "INSERT";
  statement->action = std::move(query);
  return statement;
}

std::shared_ptr<const TableSnapshot> TableToOverwrite(duckdb::ClientContext& context,
                                                      const duckdb::SQLStatement& insert) {
  const catalog::TableId id =
      ReplaceableTable(StoredTableNamed(context, insert.Cast<duckdb::InsertStatement>().node->qualified_name));
  return TransactionOf(context).Current()->FindTable(id);
}

bool ReplacePartitions(duckdb::ClientContext& context, const TableSnapshot& before) {
  table::Transaction& transaction = TransactionOf(context);
  const catalog::Snapshot::Table after = transaction.Current()->FindTable(before.Definition().id);
  RequireRowsInPlace(before, *after);
  const table::Partitioner partitioner = MakePartitioner(*context.db);
  std::set<Partition> replaced;
  ForEachPiece(partitioner, *after, before, [&](const Piece& piece) {
    if (piece.is_new) replaced.insert(piece.partition);
  });

  std::set<Partition> empty = replaced;
  std::map<TabletPosition, catalog::RowSet::Builder> old_rows;
  ForEachPiece(partitioner, *after, before, [&](const Piece& piece) {
    if (piece.is_new || !replaced.contains(piece.partition)) return;
    empty.erase(piece.partition);
    old_rows[piece.tablet].AddRange(piece.rows);
  });
  for (auto& [tablet, rows] : old_rows) transaction.Delete(*after, tablet, std::move(rows).Build());
  if (transaction.Base().FindTable(before.Definition().id))
    ClaimEmpty(context, transaction, partitioner, before, empty);
  return !replaced.empty();
}

void RegisterReplacePartitions(duckdb::DatabaseInstance& database) {
  duckdb::TableFunction function("replace_partitions", {duckdb::LogicalType::VARCHAR}, RunCall, BindCall);
  function.call_return_type = duckdb::StatementReturnType::NOTHING;
  duckdb::ExtensionLoader(database, kDatabaseName).RegisterFunction(std::move(function));
}

}  // namespace fulmar::sql
