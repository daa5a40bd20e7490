#include "sql/rollups/rollup.h"

#include "base/log.h"
#include "catalog/buffer_segment.h"
#include "catalog/stored_tablets.h"
#include "sql/errors.h"
#include "sql/rollups/tablet_grouper.h"
#include "table/tables.h"

namespace fulmar::sql::rollups {
namespace {

// Grouping a segment costs about as much as this many queries spend on scanning it.
constexpr uint64_t kUsesPerCatchUp = 8;
// A smaller segment is scanned as fast as its groups would be opened.
constexpr size_t kFewestSegmentRows = 2048;
// Groups are kept only if they are this much smaller than their segment, which also bounds their memory.
constexpr size_t kLeastShrinkage = 16;

// Whether the same rows would fail again.
bool IsAboutRows(const Error& error) {
  return error.State().starts_with("22") || error.State() == sqlstate::kLimitExceeded;
}

}  // namespace

Rollup::Rollup(duckdb::DatabaseInstance& database, table::Tables& tables, const catalog::TableDefinition& table,
               const catalog::RollupDefinition& definition, std::set<std::string> files)
    : database_(database),
      tables_(tables),
      table_(table.id),
      id_(definition.id),
      shape_(Shape::Bind(database, table, definition)),
      store_(tables.Catalog().SharedFiles(), table::RollupPrefix(table.id, definition.id), shape_.Layout(),
             shape_.Signature()),
      earlier_files_(std::move(files)) {}

void Rollup::Load() {
  if (is_loaded_) return;
  const std::scoped_lock lock(work_mutex_);
  const catalog::Snapshot::Table table = tables_.Latest()->FindTable(table_);
  if (is_loaded_ || is_retired_ || !table) return;
  store_.Adopt(*table, earlier_files_);
  earlier_files_.clear();
  is_loaded_ = true;
}

bool Rollup::Update(Effort effort, const table::Pace& pace) {
  Load();
  if (effort == Effort::kRepair) {
    const std::scoped_lock lock(work_mutex_);
    store_.RemoveDamaged(pace);
  }
  bool is_all = true;
  for (const catalog::TabletId tablet : Survey(effort, is_all)) {
    pace();
    Build(tablet);
  }
  while (MergeOnce()) pace();
  return is_all;
}

// Gives the newest tablets first, which dashboards read most.
std::vector<catalog::TabletId> Rollup::Survey(Effort effort, bool& is_all) {
  const std::scoped_lock work(work_mutex_);
  const catalog::Snapshot::Table table = tables_.Latest()->FindTable(table_);
  if (!IsIn(table)) return {};
  store_.RemoveThoseWithoutTablet(*table);
  const auto parts = Parts();
  const std::scoped_lock lock(mutex_);
  const std::map<catalog::TabletId, Missing> before = std::exchange(missing_, {});
  std::vector<catalog::TabletId> wanted;
  for (auto tablet = static_cast<catalog::TabletPosition>(table->StoredTabletCount()); tablet-- > 0;) {
    if (parts->Covers(*table, tablet)) continue;
    const catalog::TabletId id = table->Origin(tablet).tablet;
    Missing& missing = missing_[id] = {.dead_rows = table->Dead(tablet).Count()};
    const auto known = before.find(id);
    const bool is_unchanged = known != before.end() && known->second.dead_rows == missing.dead_rows;
    if (is_unchanged && known->second.failure && effort != Effort::kRepair) {
      missing = known->second;
    } else if (is_unchanged || missing.dead_rows == 0 || effort != Effort::kBackground) {
      wanted.push_back(id);
    } else {
      is_all = false;
    }
  }
  return wanted;
}

bool Rollup::IsIn(const catalog::Snapshot::Table& table) const {
  return table && std::ranges::count(table->Definition().rollups, id_, &catalog::RollupDefinition::id) > 0;
}

void Rollup::Build(catalog::TabletId tablet) {
  const std::scoped_lock work(work_mutex_);
  if (is_retired_) return;
  const auto parts = Parts();
  TabletGrouper grouper(database_, shape_, *parts, table_, tables_.CompactionBytes());
  const catalog::Snapshot::Table table = grouper.Table();
  const std::optional<catalog::TabletPosition> position = IsIn(table) ? table->Stored()->Find(tablet) : std::nullopt;
  if (!position || parts->Covers(*table, *position)) return;
  try {
    store_.Put(*table, *position, grouper.Group(*position));
  } catch (const Error& error) {
    if (!IsAboutRows(error)) throw;
    if (!Failure()) {
      Log(LogLevel::kWarning, "a materialized view of table \"{}\" leaves out a tablet: {}", table->Definition().name,
          error.what());
    }
    const std::scoped_lock lock(mutex_);
    missing_[tablet] = {table->Dead(*position).Count(), error.what()};
  }
}

bool Rollup::IsInDemand() const { return uses_ >= uses_when_caught_up_ + kUsesPerCatchUp; }

void Rollup::CatchUp(const table::Pace& pace) {
  if (!IsInDemand()) return;
  uses_when_caught_up_ = Uses();
  for (const catalog::TabletId tablet : NewestUncovered()) {
    pace();
    Build(tablet);
  }
  for (const uint64_t serial : TakeNewSegments()) {
    pace();
    GroupSegment(serial);
  }
}

// Those with dead rows, and those that have failed, are left to Update.
std::vector<catalog::TabletId> Rollup::NewestUncovered() const {
  const catalog::Snapshot::Table table = tables_.Latest()->FindTable(table_);
  if (!IsIn(table)) return {};
  const auto parts = Parts();
  const std::scoped_lock lock(mutex_);
  std::vector<catalog::TabletId> newest;
  for (auto tablet = static_cast<catalog::TabletPosition>(table->StoredTabletCount()); tablet-- > 0;) {
    const catalog::TabletId id = table->Origin(tablet).tablet;
    if (table->Dead(tablet).Count() > 0 || missing_.contains(id) || parts->Covers(*table, tablet)) break;
    newest.push_back(id);
  }
  return newest;
}

std::vector<uint64_t> Rollup::TakeNewSegments() {
  const std::scoped_lock work(work_mutex_);
  const catalog::Snapshot::Table table = tables_.Latest()->FindTable(table_);
  if (!IsIn(table)) return {};
  store_.RemoveStaleBuffered(*table);
  const std::set<uint64_t> before = std::exchange(tried_segments_, {});
  std::vector<uint64_t> serials;
  for (auto tablet = static_cast<catalog::TabletPosition>(table->StoredTabletCount()); tablet < table->TabletCount();
       ++tablet) {
    const catalog::BufferSegment& segment = *table->Segment(tablet);
    tried_segments_.insert(segment.Serial());
    const bool is_worthwhile = segment.Rows() >= kFewestSegmentRows && table->Dead(tablet).Count() == 0;
    if (is_worthwhile && !before.contains(segment.Serial())) serials.push_back(segment.Serial());
  }
  return serials;
}

void Rollup::GroupSegment(uint64_t serial) {
  const std::scoped_lock work(work_mutex_);
  if (is_retired_) return;
  const auto parts = Parts();
  TabletGrouper grouper(database_, shape_, *parts, table_, tables_.CompactionBytes());
  const catalog::Snapshot::Table table = grouper.Table();
  const std::optional<catalog::TabletPosition> position =
      IsIn(table) ? table::FindWholeSegment(*table, serial) : std::nullopt;
  if (!position) return;
  const catalog::BufferSegment& segment = *table->Segment(*position);
  try {
    std::vector<format::Column> groups = grouper.Group(*position);
    if (format::MemoryBytes(groups) * kLeastShrinkage > segment.MemoryBytes()) return;
    store_.PutBuffered(segment, std::move(groups));
  } catch (const Error& error) {
    // The tablet that gets these rows will fail in the same way, and that is reported.
    if (!IsAboutRows(error)) throw;
  }
}

bool Rollup::MergeOnce() {
  const std::scoped_lock work(work_mutex_);
  const auto parts = Parts();
  const catalog::Snapshot::Table table = tables_.Latest()->FindTable(table_);
  if (!table) return false;
  for (const std::vector<table::RollupParts::Part>& sources : parts->WorthMerging(*table)) {
    if (unmergeable_.contains(sources.front()->record.id)) continue;
    TabletGrouper grouper(database_, shape_, *parts, table_, tables_.CompactionBytes());
    if (!grouper.Table()) return false;
    try {
      store_.PutMerged(sources, grouper.Merge(sources));
    } catch (const Error& error) {
      if (!IsAboutRows(error)) throw;
      unmergeable_.insert(sources.front()->record.id);
    }
    return true;
  }
  return false;
}

void Rollup::Retire() {
  const std::scoped_lock lock(work_mutex_);
  is_retired_ = true;
  store_.RemoveAll();
  for (const std::string& name : std::exchange(earlier_files_, {})) tables_.Catalog().Files().Store().Remove(name);
}

std::vector<table::Problem> Rollup::Check(const table::Pace& pace) {
  Load();
  return store_.Check(pace);
}

std::optional<std::string> Rollup::Failure() const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [tablet, missing] : missing_) {
    if (missing.failure) return missing.failure;
  }
  return std::nullopt;
}

}  // namespace fulmar::sql::rollups
