#include "table/replica/divergence.h"

#include <tuple>

#include "table/tables.h"

namespace fulmar::table::replica {
namespace {

constexpr size_t kCommitsAtOnce = 64;

// Nothing if the catalog no longer has all the commits.
std::optional<uint64_t> RowsLoadedSince(const catalog::Catalog& catalog, catalog::TableId table,
                                        catalog::CommitNumber after) {
  uint64_t rows = 0;
  for (auto page = catalog.ReadLog(after, kCommitsAtOnce); !page.empty();
       page = catalog.ReadLog(after, kCommitsAtOnce)) {
    for (const catalog::Commit& commit : page) {
      if (commit.number != ++after) return std::nullopt;
      if (catalog::MovesRows(commit.changes)) continue;
      for (const catalog::Change& change : commit.changes) {
        const auto* added = std::get_if<catalog::TabletAdded>(&change);
        if (added != nullptr && added->table == table) rows += added->tablet.summary.rows;
      }
    }
  }
  return rows;
}

// `fork` is the last state of the old primary that its successor had.
std::optional<std::string> WritesSince(const catalog::Catalog& catalog, catalog::TableId table, const Position& now,
                                       const Position& fork) {
  if (now.stamp == fork.stamp) return std::nullopt;
  const std::optional<uint64_t> loaded = RowsLoadedSince(catalog, table, fork.commit);
  if (!loaded || now.rows_buffered < fork.rows_buffered) return "it may have writes that the new primary never had";
  const uint64_t written = now.rows_buffered - fork.rows_buffered + *loaded;
  if (written > 0 || now.rows != fork.rows) {
    return fmt::format("the new primary never had its last writes (rows written: {}, deleted or replaced: {})", written,
                       fork.rows + written - now.rows);
  }
  if (now.definition_hash != fork.definition_hash) return "the new primary never had its last definition";
  return std::nullopt;
}

bool IsAhead(const Position& one, const Position& other) {
  return one.stamp != other.stamp && std::tie(one.commit, one.sequence) > std::tie(other.commit, other.sequence);
}

}  // namespace

std::optional<std::string> FindDivergence(const Tables& tables, const std::string& database,
                                          const catalog::Snapshot& snapshot, const Object& table, const Delta& delta) {
  if (table.Lineage().is_deposed) {
    if (!delta.fork || delta.fork->source != database) return "the new primary did not get the table from this server";
    const Position now = PositionOf(database, snapshot, *snapshot.TableOf(table.Id()), table.Hash());
    return WritesSince(tables.Catalog(), table.Id(), now, *delta.fork);
  }
  const Position own = StoredPosition(tables, table.Id()).value();
  if (own.source == delta.position.source) {
    if (IsAhead(own, delta.position)) return "its source has gone back to an earlier state";
  } else if (!delta.fork || delta.fork->source != own.source || IsAhead(own, *delta.fork)) {
    return "it may have followed its old source further than the new one did";
  }
  return std::nullopt;
}

}  // namespace fulmar::table::replica
