#include "sql/rules/rule_pass.h"

#include <algorithm>

#include "format/decode_rows.h"
#include "format/tablet_reader.h"
#include "sql/rules/combine_rows.h"
#include "sql/rules/drop_rows.h"
#include "sql/rules/rule_time.h"
#include "table/transaction.h"

namespace fulmar::sql {
namespace {

using catalog::TableSnapshot;
using catalog::TabletPosition;
using duckdb::Interval;
using format::ValueSet;

constexpr int64_t kAgePerDelay = 100;
constexpr size_t kSourcesInTransaction = 16;
// The start of 1700. Every type of time column can hold the buckets from then on, so no earlier row is downsampled.
constexpr int64_t kFirstDownsampled = -98615 * Interval::MICROS_PER_DAY;

int64_t Cutoff(int64_t now, duckdb::interval_t age, bool is_exact) {
  const int64_t step = std::clamp(RoughMicroseconds(age) / kAgePerDelay, int64_t{1}, Interval::MICROS_PER_HOUR);
  return MomentBefore(is_exact ? now : now - now % step, age);
}

TimeScale ScaleOf(const TableRules& rules) { return TimeScale(rules.types[rules.time_column.value()]); }

// No limit moves back, even if the clock does.
void AdvanceClock(const TableRules& rules, int64_t now, bool is_exact, RuleProgress& progress) {
  if (rules.ttl) progress.expiry = std::max(progress.expiry, ScaleOf(rules).KeyOf(Cutoff(now, *rules.ttl, is_exact)));
  int64_t end = now;
  for (size_t i = 0; i < rules.tiers.size(); ++i) {
    end = std::min(end, Cutoff(now, rules.tiers[i].age, is_exact));
    if (end < kFirstDownsampled) break;
    end = BucketStart(end, rules.tiers[i].width);
    progress.tier_ends[i] = std::max(progress.tier_ends[i], ScaleOf(rules).KeyOf(end));
  }
}

// The Keys of the time column that belong to a tier.
format::Interval TierSpan(const TableRules& rules, const RuleProgress& progress, size_t tier) {
  if (progress.tier_ends[tier] == kBeforeAllTime) return {};
  const int64_t next_end = tier + 1 < rules.tiers.size() ? progress.tier_ends[tier + 1] : kBeforeAllTime;
  return {std::max(next_end, ScaleOf(rules).KeyOf(kFirstDownsampled)), progress.tier_ends[tier] - 1};
}

// Ascending.
std::vector<TabletPosition> MayHaveTimes(const TableSnapshot& table, const TableRules& rules, format::Interval keys) {
  if (keys.Empty()) return {};
  const catalog::Condition condition{
      .index = table.Definition().columns[rules.time_column.value()].id,
      .values = ValueSet::Above(keys.low, true).Intersect(ValueSet::Below(keys.high, true))};
  return table.Prune({&condition, 1});
}

// Sorts the ranges, and joins those that overlap.
std::vector<ValueRange> Disjoint(std::vector<ValueRange> ranges) {
  std::ranges::sort(ranges, {}, &ValueRange::low);
  std::vector<ValueRange> disjoint;
  for (ValueRange& range : ranges) {
    if (disjoint.empty() || disjoint.back().high < range.low) {
      disjoint.push_back(std::move(range));
    } else if (disjoint.back().high < range.high) {
      disjoint.back().high = std::move(range.high);
    }
  }
  return disjoint;
}

class PassRunner {
 public:
  PassRunner(RuleSession& session, const TableRules& rules, const RulePass& pass, const table::Pace& pace)
      : session_(session), rules_(rules), pass_(pass), pace_(pace), ranges_(std::max<size_t>(rules.tiers.size(), 1)) {}

  void Run() {
    for (std::span<const RulePass::Source> rest = pass_.sources; !rest.empty();) {
      const auto sources = rest.first(std::min(rest.size(), kSourcesInTransaction));
      session_.Transact([&](table::Transaction& transaction, const TableSnapshot& table) {
        for (const RulePass::Source& source : sources) Examine(transaction, table, source);
      });
      rest = rest.subspan(sources.size());
    }
    for (size_t tier = 0; tier < pass_.newly_aged.size(); ++tier) AddBuckets(tier, pass_.newly_aged[tier]);
    for (size_t i = 0; i < ranges_.size(); ++i) {
      for (const ValueRange& range : Disjoint(std::move(ranges_[i]))) {
        CombineRange(session_, rules_, range, rules_.tiers.empty() ? nullptr : &rules_.tiers[i]);
      }
    }
    if (has_rest_) CombineRest(session_, rules_);
  }

 private:
  void Examine(table::Transaction& transaction, const TableSnapshot& table, const RulePass::Source& source) {
    const std::optional<catalog::RowPlace> place = table.Locate(source.origin);
    if (!place) return;
    catalog::RowSet doomed;
    if (rules_.ttl) doomed = FindExpired(table, place->tablet, rules_.time_column.value(), pass_.goal.expiry);
    if (source.is_new && rules_.filter) {
      doomed = FindFilteredOut(session_.Context(), table, place->tablet, rules_, doomed, pace_);
    }
    if (doomed.Count() > 0) transaction.Delete(table, place->tablet, doomed);
    if (source.is_new && rules_.Combines()) NoteGroups(table, *place, doomed);
    pace_();
  }

  // Notes where the groups of some new rows lie, from the given one to the end of its position.
  void NoteGroups(const TableSnapshot& table, catalog::RowPlace first, const catalog::RowSet& doomed) {
    if (!range_column_) {
      has_rest_ = true;
      return;
    }
    const catalog::RowSet& dead = table.Dead(first.tablet);
    std::vector<uint32_t> rows;
    for (uint32_t row = first.row, end = table.TabletRows(first.tablet); row < end; ++row) {
      if (!dead.Contains(row) && !doomed.Contains(row)) rows.push_back(row);
    }
    const catalog::ColumnDefinition& column = table.Definition().columns[*range_column_];
    format::Column values = column.backfill.EmptyCopy();
    format::DecodeRows(table.Open(first.tablet)->Column(column.id, column.backfill), rows, values);
    rules_.tiers.empty() ? NoteValues(values) : NoteTimes(values);
  }

  void NoteValues(const format::Column& values) {
    std::optional<std::pair<size_t, size_t>> extremes;
    for (size_t row = 0; row < values.Rows(); ++row) {
      if (values.IsNull(row)) {
        has_rest_ = true;
        continue;
      }
      if (!extremes) extremes.emplace(row, row);
      if (std::is_lt(format::Compare(values, row, values, extremes->first))) extremes->first = row;
      if (std::is_gt(format::Compare(values, row, values, extremes->second))) extremes->second = row;
    }
    if (extremes) ranges_[0].push_back({values.KeyAt(extremes->first), values.KeyAt(extremes->second)});
  }

  void NoteTimes(const format::Column& times) {
    for (size_t tier = 0; tier < rules_.tiers.size(); ++tier) {
      const format::Interval span = TierSpan(rules_, pass_.goal, tier);
      format::Interval found;
      for (size_t row = 0; row < times.Rows(); ++row) {
        const int64_t key = times.values[row];
        if (key >= span.low && key <= span.high && !times.IsNull(row)) found.Include({key, key});
      }
      AddBuckets(tier, found);
    }
  }

  // Widens some Keys of the time column to whole buckets.
  void AddBuckets(size_t tier, format::Interval keys) {
    if (keys.Empty()) return;
    const TimeScale scale = ScaleOf(rules_);
    const duckdb::interval_t width = rules_.tiers[tier].width;
    ranges_[tier].push_back({scale.KeyOf(BucketStart(scale.MomentOf(keys.low), width)),
                             scale.KeyOf(BucketEnd(scale.MomentOf(keys.high), width)) - 1});
  }

  RuleSession& session_;
  const TableRules& rules_;
  const RulePass& pass_;
  const table::Pace& pace_;
  const std::optional<size_t> range_column_ = RangeColumn(session_.Table(), rules_);
  // What is to be combined: for each tier, or in one list if there are none.
  std::vector<std::vector<ValueRange>> ranges_;
  bool has_rest_ = false;
};

}  // namespace

RulePass PlanRulePass(const TableSnapshot& table, const TableRules& rules, const RuleProgress& progress, int64_t now,
                      bool is_exact) {
  RulePass pass{.goal = progress};
  RuleProgress& goal = pass.goal;
  AdvanceClock(rules, now, is_exact, goal);
  for (size_t tier = 0; tier < rules.tiers.size(); ++tier) {
    format::Interval aged = TierSpan(rules, goal, tier);
    aged.low = std::max(aged.low, progress.tier_ends[tier]);
    // With no progress, all rows are new, and show where the work is.
    if (progress.buffer_end + progress.tablets.size() == 0 || MayHaveTimes(table, rules, aged).empty()) continue;
    pass.newly_aged.resize(rules.tiers.size());
    pass.newly_aged[tier] = aged;
  }

  std::vector<TabletPosition> expiring;
  if (goal.expiry > progress.expiry) expiring = MayHaveTimes(table, rules, {progress.expiry, goal.expiry - 1});
  goal.tablets.clear();
  goal.buffer_end = table.BufferEnd();
  for (TabletPosition tablet = 0; tablet < table.TabletCount(); ++tablet) {
    RulePass::Source source{.origin = table.Origin(tablet)};
    if (source.origin.tablet == catalog::kBuffer) {
      const uint64_t end = source.origin.row + table.TabletRows(tablet);
      source.is_new = end > progress.buffer_end;
      if (source.is_new) source.origin.row = std::max(source.origin.row, progress.buffer_end);
    } else {
      source.is_new = !std::ranges::binary_search(progress.tablets, source.origin.tablet);
      goal.tablets.push_back(source.origin.tablet);
    }
    if (source.is_new || std::ranges::binary_search(expiring, tablet)) pass.sources.push_back(source);
  }
  std::ranges::sort(goal.tablets);
  return pass;
}

void RunRulePass(RuleSession& session, const TableRules& rules, const RulePass& pass, const table::Pace& pace) {
  PassRunner(session, rules, pass, pace).Run();
}

}  // namespace fulmar::sql
