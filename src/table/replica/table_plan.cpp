#include "table/replica/table_plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "catalog/change_codec.h"
#include "catalog/stored_tablets.h"
#include "catalog/tablet_name.h"
#include "table/replica/objects.h"

namespace fulmar::table::replica {
namespace {

using catalog::TableSnapshot;
using catalog::TabletId;
using catalog::TabletPosition;
using TabletIds = std::unordered_map<TabletId, TabletId>;

catalog::TabletRecord RecordOf(const Delta::Tablet& tablet) {
  auto added = catalog::DecodeChangeAs<catalog::TabletAdded>(tablet.record);
  if (!added) throw Error(sqlstate::kCorruptData, "the record of a tablet is damaged");
  return std::move(added->tablet);
}

// Changes the tablets of one table.
class TabletChanger {
 public:
  TabletChanger(TablePlan& plan, const TableSnapshot& table) : plan_(plan), table_(table) {}

  TabletIds Follow(TabletIds ids, const Delta& delta) {
    for (const TabletId removed : delta.removed) {
      Remove(ids.at(removed));
      ids.erase(removed);
    }
    for (const Delta::Tablet& tablet : delta.added) Add(RecordOf(tablet), tablet.origin, ids);
    return ids;
  }

  // Keeps each tablet that the source has too, unless a row is dead here that lives there.
  TabletIds Match(const Delta& delta, const TableEdit& edit) {
    std::map<std::string, TabletPosition> by_origin;
    std::set<TabletPosition> unmatched;
    for (TabletPosition tablet = 0; tablet < table_.StoredTabletCount(); ++tablet) {
      by_origin.emplace(catalog::OriginOfTablet(table_.Stored()->At(tablet).file->Name()), tablet);
      unmatched.insert(tablet);
    }
    std::map<TabletId, catalog::RowSet> dead;
    for (const catalog::RowsDeleted& deleted : edit.deleted) dead[deleted.origin.tablet] = deleted.rows;
    TabletIds ids;
    for (const Delta::Tablet& tablet : delta.added) {
      catalog::TabletRecord record = RecordOf(tablet);
      const auto own = record.external ? by_origin.end() : by_origin.find(tablet.origin);
      if (own != by_origin.end() && table_.Dead(own->second).Without(dead[record.id]).Count() == 0) {
        ids.emplace(record.id, table_.Origin(own->second).tablet);
        unmatched.erase(own->second);
      } else {
        Add(std::move(record), tablet.origin, ids);
      }
    }
    for (const TabletPosition tablet : unmatched) Remove(table_.Origin(tablet).tablet);
    return ids;
  }

 private:
  void Add(catalog::TabletRecord record, const std::string& origin, TabletIds& ids) {
    const TabletId source_id = record.id;
    record = record.external ? plan_.transaction.AdoptExternal(std::move(record))
                             : plan_.transaction.AdoptTablet(std::move(record), plan_.find_file(origin));
    ids.emplace(source_id, record.id);
    plan_.out.changes.emplace_back(catalog::TabletAdded{table_.Definition().id, std::move(record)});
  }

  void Remove(TabletId tablet) {
    const catalog::TableDefinition& definition = table_.Definition();
    plan_.out.changes.emplace_back(catalog::TabletRemoved{definition.id, tablet, definition.IsExternal()});
  }

  TablePlan& plan_;
  const TableSnapshot& table_;
};

// A row may die in the delta that brings it, so the deaths come in an edit of their own, after the rows.
TableEdit TakeDeaths(TableEdit& edit, const TableSnapshot& table, const Progress& progress) {
  TableEdit deaths{.table = edit.table};
  for (catalog::RowsDeleted& deleted : std::exchange(edit.deleted, {})) {
    deleted.table = edit.table;
    if (deleted.origin.tablet == catalog::kBuffer) {
      deleted.origin.row = progress.buffer_start;
    } else {
      deleted.origin.tablet = progress.tablets->at(deleted.origin.tablet);
      if (const auto known = table.Locate(deleted.origin))
        deleted.rows = deleted.rows.Without(table.Dead(known->tablet));
    }
    if (deleted.rows.Count() > 0) deaths.deleted.push_back(std::move(deleted));
  }
  return deaths;
}

}  // namespace

Progress TablePlan::Add(const TableSnapshot& table, const Progress* earlier, const Delta& delta) {
  const catalog::TableId id = table.Definition().id;
  TableEdit edit = std::move(DecodeRecord(delta.edit).edits.at(0));
  Progress progress{.token = delta.token,
                    .stamp = delta.position.stamp,
                    .buffer_start = delta.resets_buffer ? table.BufferEnd() : table.BufferStart()};
  if (progress.buffer_start != table.BufferStart()) {
    unflushed.AddFlush(table, {id, table.BufferEnd(), transaction.Current()->Sequence()}, out.changes);
  }
  if (earlier == nullptr) {
    progress.tablets = std::make_shared<const TabletIds>(TabletChanger(*this, table).Match(delta, edit));
  } else if (delta.added.empty() && delta.removed.empty()) {
    progress.tablets = earlier->tablets;
  } else {
    progress.tablets = std::make_shared<const TabletIds>(TabletChanger(*this, table).Follow(*earlier->tablets, delta));
  }
  if (earlier != nullptr && earlier->stamp == progress.stamp && edit.marks.empty()) return progress;

  edit.table = id;
  edit.first_row = table.BufferEnd();
  edit.marks.push_back({.name = kPositionMark, .value = EncodePosition(delta.position)});
  for (catalog::Mark& mark : edit.marks) mark.table = id;
  TableEdit deaths = TakeDeaths(edit, table, progress);
  out.edits.push_back(std::move(edit));
  if (!deaths.deleted.empty()) out.edits.push_back(std::move(deaths));
  out.rows.emplace(id, delta.position.rows);
  return progress;
}

}  // namespace fulmar::table::replica
