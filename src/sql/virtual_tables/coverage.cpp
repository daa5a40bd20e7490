#include "sql/virtual_tables/coverage.h"

#include <duckdb/storage/object_cache.hpp>
#include <map>
#include <tuple>

#include "base/error.h"
#include "base/sweeper.h"
#include "catalog/buffer_segment.h"
#include "catalog/stored_tablets.h"
#include "catalog/tablet_files.h"
#include "format/decode_rows.h"
#include "format/tablet_reader.h"
#include "sql/catalog/columns.h"
#include "sql/virtual_tables/rows_to_read.h"
#include "sql/virtual_tables/time_use.h"
#include "table/rewrite.h"

namespace fulmar::sql::virtual_tables {
namespace {

using catalog::TableSnapshot;
using catalog::TabletPosition;
using format::KeyRange;
using format::ValueSet;

class Registry final : public duckdb::ObjectCacheEntry {
 public:
  static std::string ObjectType() { return "fulmar_coverage"; }
  std::string GetObjectType() override { return ObjectType(); }
  duckdb::optional_idx GetEstimatedCacheMemory() const override { return {}; }

  std::shared_ptr<Coverage> Get(const TableSnapshot& table, const catalog::ColumnDefinition& time,
                                duckdb::interval_t period) {
    const std::scoped_lock lock(mutex_);
    const auto [own, is_new] = tables_.try_emplace(table.SharedDefinition());
    if (is_new) sweeper_.Sweep(tables_, [](const auto& each) { return each.first.expired(); });
    std::shared_ptr<Coverage>& coverage = own->second[{time.id, period.months, RoughMicroseconds(period)}];
    if (!coverage) coverage = std::make_shared<Coverage>(time, period);
    return coverage;
  }

 private:
  using OfTable = std::map<std::tuple<format::ColumnId, int32_t, int64_t>, std::shared_ptr<Coverage>>;

  std::mutex mutex_;
  std::map<std::weak_ptr<const catalog::TableDefinition>, OfTable, std::owner_less<>> tables_;
  Sweeper sweeper_;
};

// Gathers ranges in any order.
class Union {
 public:
  void Add(const KeyRange& range) {
    auto& high = highs_.try_emplace(std::get<int64_t>(range.low), range.high).first->second;
    if (high && (!range.high || *high < *range.high)) high = range.high;
  }
  void AddNull() { has_null_ = true; }
  void Add(const ValueSet& set) {
    for (const KeyRange& range : set.ranges) Add(range);
    has_null_ |= set.accepts_null;
  }

  ValueSet Finish() const {
    ValueSet ascending{.accepts_null = has_null_};
    for (const auto& [low, high] : highs_) ascending.ranges.push_back({low, high});
    return Joined(std::move(ascending));
  }

 private:
  std::map<int64_t, std::optional<format::Key>> highs_;
  bool has_null_ = false;
};

catalog::Zone ZoneOf(const TableSnapshot& table, TabletPosition tablet, const catalog::ColumnDefinition& column) {
  const catalog::BufferSegment* segment = table.Segment(tablet);
  if (segment == nullptr) return table.Stored()->ColumnZone(tablet, column);
  const format::ColumnSummary* summary = catalog::FindSummary(segment->Summary(), column.id);
  return summary != nullptr ? catalog::Zone::OfColumn(*summary, segment->Rows()) : catalog::Zone::OfBackfill(column);
}

template <typename Object>
bool IsSame(const std::weak_ptr<Object>& known, const std::shared_ptr<Object>& object) {
  return !known.owner_before(object) && !object.owner_before(known);
}

}  // namespace

// Of the stored tablets, or of the buffer.
struct Coverage::Part {
  // A tablet's first row, its rows and its dead rows. In committed snapshots these only grow, so their number names
  // them.
  using Name = std::tuple<catalog::RowAddress, uint64_t, uint64_t>;

  ValueSet periods;
  std::map<Name, ValueSet> read;
};

// It must not keep the table's files.
struct Coverage::Known {
  std::weak_ptr<const TableSnapshot> table;
  std::weak_ptr<const catalog::StoredTablets> tablets;
  uint64_t dead_in_tablets = 0;
  std::shared_ptr<const Part> stored;
  std::shared_ptr<const Part> buffered;
  ValueSet periods;
};

std::shared_ptr<Coverage> Coverage::Of(duckdb::DatabaseInstance& database, const TableSnapshot& table,
                                       const catalog::ColumnDefinition& time, duckdb::interval_t period) {
  return database.GetObjectCache().GetOrCreate<Registry>(Registry::ObjectType())->Get(table, time, period);
}

Coverage::Coverage(const catalog::ColumnDefinition& time, duckdb::interval_t period)
    : column_(time.id), scale_(RestoreColumn(time).Type()), period_(period), known_(std::make_shared<Known>()) {}

ValueSet Coverage::KeysOf(const ValueSet& moments) const {
  const auto round_up = [&](const format::Key& key) {
    const int64_t moment = std::get<int64_t>(key);
    return moment == kBeforeAllTime ? moment : scale_.KeyOf(moment - 1) + 1;
  };
  ValueSet keys{.accepts_null = moments.accepts_null};
  for (const auto& [low, high] : moments.ranges) {
    KeyRange& range = keys.ranges.emplace_back();
    range.low = round_up(low);
    if (high) range.high = round_up(*high);
    if (range.high == range.low) keys.ranges.pop_back();
  }
  return Joined(std::move(keys));
}

std::shared_ptr<const ValueSet> Coverage::Periods(const std::shared_ptr<const TableSnapshot>& table, bool is_committed,
                                                  const Charge& charge) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Known> old = is_committed ? known_ : std::make_shared<Known>();
  lock.unlock();
  if (IsSame(old->table, table)) return {old, &old->periods};

  const auto known = std::make_shared<Known>(Known{table, table->Stored(), table->DeadRows()});
  const size_t stored = table->StoredTabletCount();
  for (TabletPosition segment = stored; segment < table->TabletCount(); ++segment) {
    known->dead_in_tablets -= table->Dead(segment).Count();
  }
  const bool has_same_tablets = IsSame(old->tablets, table->Stored()) && old->dead_in_tablets == known->dead_in_tablets;
  known->stored = has_same_tablets ? old->stored : Survey(*table, 0, stored, old->stored.get(), charge);
  known->buffered = Survey(*table, stored, table->TabletCount(), old->buffered.get(), charge);
  known->periods = known->stored->periods.Unite(known->buffered->periods);
  lock.lock();
  if (is_committed) known_ = known;
  return {known, &known->periods};
}

std::shared_ptr<const Coverage::Part> Coverage::Survey(const TableSnapshot& table, size_t begin, size_t end,
                                                       const Part* earlier, const Charge& charge) const {
  const catalog::TableDefinition& definition = table.Definition();
  const catalog::ColumnDefinition& time = *definition.FindColumn(column_);
  const TabletFacts facts(table);
  const std::optional<size_t> level = facts.LevelOf(column_);
  const auto part = std::make_shared<Part>();
  Union periods;
  for (TabletPosition tablet = begin; tablet < end; ++tablet) {
    const uint64_t rows = facts.Rows(tablet);
    const uint64_t dead = table.Dead(tablet).Count();
    if (rows == dead) continue;
    const catalog::Zone zone = level ? table.Stored()->PartitionZone(tablet, *level) : ZoneOf(table, tablet, time);
    if (zone.has_values && !zone.has_bounds) {
      throw Error(sqlstate::kUnsupported, "the times in {} are not known; partition table \"{}\" by its time",
                  table.Stored()->At(tablet).file->Name(), definition.name);
    }
    ValueSet span{.accepts_null = zone.has_nulls};
    bool is_one_period = true;
    if (zone.has_values) {
      const KeyRange first = BucketOf(scale_.MomentOf(std::get<int64_t>(zone.minimum)), period_);
      const KeyRange last = BucketOf(scale_.MomentOf(std::get<int64_t>(zone.maximum)), period_);
      span.ranges.push_back({first.low, last.high});
      is_one_period = first == last && (dead == 0 || !zone.has_nulls);
    }
    if (is_one_period || definition.IsExternal()) {
      periods.Add(span);
      continue;
    }
    const Part::Name name{table.Origin(tablet), rows, dead};
    const bool is_known = earlier != nullptr && earlier->read.contains(name);
    if (!is_known) charge(rows);
    periods.Add(part->read[name] = is_known ? earlier->read.at(name) : Read(table, tablet));
  }
  part->periods = periods.Finish();
  return part;
}

ValueSet Coverage::Read(const TableSnapshot& table, TabletPosition tablet) const {
  const std::vector<uint32_t> live = table::LiveRowNumbers(table, tablet);
  format::Column times;
  // A segment that lacks the column has one value in it, and so is never read.
  if (const catalog::BufferSegment* segment = table.Segment(tablet)) {
    times.Append(*segment->Column(column_), live);
  } else {
    format::DecodeRows(table.Open(tablet)->Column(column_, table.Definition().FindColumn(column_)->backfill), live,
                       times);
  }
  Union periods;
  // The keys of the last period that was added.
  int64_t low = 0;
  int64_t high = 0;
  for (size_t row = 0; row < times.Rows(); ++row) {
    if (times.IsNull(row)) {
      periods.AddNull();
    } else if (times.values[row] < low || times.values[row] >= high) {
      const KeyRange period = BucketOf(scale_.MomentOf(times.values[row]), period_);
      periods.Add(period);
      low = scale_.KeyOf(std::get<int64_t>(period.low));
      high = period.high ? scale_.KeyOf(std::get<int64_t>(*period.high)) : low;
    }
  }
  return periods.Finish();
}

}  // namespace fulmar::sql::virtual_tables
