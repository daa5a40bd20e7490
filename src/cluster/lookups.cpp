#include "cluster/lookups.h"

#include "base/struct_codec.h"
#include "catalog/row_finder.h"
#include "catalog/stored_tablets.h"
#include "catalog/table_editor.h"
#include "cluster/placement.h"
#include "format/hash.h"

// Tablets never change, so a request needs no snapshot: the root itself knows which of the rows are dead.
namespace fulmar::cluster {
namespace {

using catalog::RowPlace;
using catalog::TableSnapshot;
using format::Column;

struct Search {
  catalog::TabletId tablet = 0;
  std::vector<Column> key;
};

struct Lookup {
  catalog::TableId table = 0;
  std::vector<format::ColumnId> columns;
  std::vector<Search> searches;
};

struct Found {
  std::vector<catalog::RowAddress> addresses;
  std::vector<Column> rows;
};

std::vector<Column> EmptyRows(const catalog::TableDefinition& table) {
  std::vector<Column> rows;
  rows.reserve(table.columns.size());
  for (const catalog::ColumnDefinition& column : table.columns) rows.push_back(column.backfill.EmptyCopy());
  return rows;
}

Found Find(const TableSnapshot& table, const Lookup& lookup) {
  Found found;
  std::vector<RowPlace> places;
  for (const Search& search : lookup.searches) {
    const std::optional<catalog::TabletPosition> tablet = table.Stored()->Find(search.tablet);
    if (!tablet) throw Error(kRefused, "the server does not have tablet {}", search.tablet);
    std::vector<const Column*> key(search.key.size());
    std::iota(key.begin(), key.end(), search.key.data());
    for (size_t index = 0; index < key.front()->Rows(); ++index) {
      const std::optional<uint32_t> row = catalog::FindInTablet(table, *tablet, key, index);
      if (!row) continue;
      places.push_back({*tablet, *row});
      found.addresses.push_back({search.tablet, *row});
    }
  }
  for (const format::ColumnId id : lookup.columns) {
    const catalog::ColumnDefinition* column = table.Definition().FindColumn(id);
    if (column == nullptr) throw Error(kRefused, "the server does not have column {}", id);
    catalog::ReadRows(table, table.Definition().PositionOf(id), places,
                      found.rows.emplace_back(column->backfill.EmptyCopy()));
  }
  return found;
}

void AddLive(const TableSnapshot& table, const Found& found, std::vector<Column>& rows) {
  std::vector<uint32_t> live;
  for (uint32_t index = 0; index < found.addresses.size(); ++index) {
    const RowPlace place = table.Locate(found.addresses[index]).value();
    if (!table.Dead(place.tablet).Contains(place.row)) live.push_back(index);
  }
  for (size_t column = 0; column < rows.size(); ++column) rows[column].Append(found.rows[column], live);
}

std::map<Placement::Owners, Lookup> LookupsFor(const TableSnapshot& table, std::span<const Column* const> key,
                                               const catalog::KeysByTablet& candidates, const Placement& placement) {
  std::map<Placement::Owners, Lookup> lookups;
  const std::optional<uint32_t> level = BucketLevel(table.Definition());
  for (const auto& [tablet, rows] : candidates) {
    Search search{table.Origin(tablet).tablet};
    for (const Column* part : key) search.key.emplace_back(part->EmptyCopy()).Append(*part, rows);
    lookups[placement.Of(PlacementKey(table, tablet, level))].searches.push_back(std::move(search));
  }
  for (auto& [owners, lookup] : lookups) {
    lookup.table = table.Definition().id;
    for (const catalog::ColumnDefinition& column : table.Definition().columns) lookup.columns.push_back(column.id);
  }
  return lookups;
}

Job JobFor(const Member& primary, const Member& secondary, const std::string& body) {
  return {{primary, body}, [=](const std::set<Term>& avoided, bool /*is_backup*/) {
            return avoided.contains(secondary.term) ? std::vector<Request>() : std::vector{Request{secondary, body}};
          }};
}

void AddStoredRows(Scheduler& scheduler, const Member& self, const TableSnapshot& table,
                   const std::map<Placement::Owners, Lookup>& lookups, const std::vector<Member>& servers,
                   const Round& round, std::vector<Column>& rows) {
  std::vector<Job> jobs;
  std::vector<const Lookup*> sent;
  for (const auto& [owners, lookup] : lookups) {
    const Member& primary = servers[owners.primary];
    const Member& secondary = servers[owners.secondary];
    if (primary.term == self.term || secondary.term == self.term) {
      AddLive(table, Find(table, lookup), rows);
      continue;
    }
    const bool swaps = scheduler.IsDemoted(primary.term);
    jobs.push_back(JobFor(swaps ? secondary : primary, swaps ? primary : secondary, EncodeFields(lookup)));
    sent.push_back(&lookup);
  }
  try {
    for (const auto& answers : scheduler.Run(round, std::move(jobs)).answers) {
      AddLive(table, DecodeFields<Found>(answers.front().body), rows);
    }
  } catch (const Error& error) {
    // Neither owner can answer, as when a compaction has just replaced the tablet.
    if (error.State() != kRefused && error.State() != kUnreachable) throw;
    for (const Lookup* lookup : sent) AddLive(table, Find(table, *lookup), rows);
  }
}

}  // namespace

TableSnapshot FetchRows(Scheduler& scheduler, const Member& self, const std::vector<Member>& servers,
                        const TableSnapshot& table, std::span<const Column* const> key,
                        const std::function<void()>& check_cancelled) {
  std::vector<std::optional<RowPlace>> in_buffer(key.front()->Rows());
  const catalog::KeysByTablet candidates = catalog::FindBufferedRows(table, key, in_buffer);
  std::vector<RowPlace> places;
  for (const std::optional<RowPlace>& place : in_buffer) {
    if (place) places.push_back(*place);
  }
  std::vector<Column> rows = EmptyRows(table.Definition());
  for (size_t column = 0; column < rows.size(); ++column) catalog::ReadRows(table, column, places, rows[column]);

  const Round round{kLookupCall, Lane::kHighPriority, format::HashInteger(std::bit_width(in_buffer.size())),
                    /*sends_backups=*/true, check_cancelled};
  AddStoredRows(scheduler, self, table, LookupsFor(table, key, candidates, Placement(servers)), servers, round, rows);
  TableSnapshot empty(table.Definition());
  return rows.front().Rows() == 0 ? empty : catalog::TableEditor(empty).Finish(std::move(rows));
}

std::string AnswerLookup(const catalog::Snapshot& latest, const std::string& request) {
  const auto lookup = DecodeFields<Lookup>(request);
  const catalog::Snapshot::Table table = latest.FindTable(lookup.table);
  if (!table) throw Error(kRefused, "the server does not have table {}", lookup.table);
  return EncodeFields(Find(*table, lookup));
}

}  // namespace fulmar::cluster
