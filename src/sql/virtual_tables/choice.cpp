// The part of router.h that is done for each execution. The edges of the sources' periods cut the wanted time into
// stretches, in each of which the same sources have rows. Each need is met once in each stretch.

#include <bit>
#include <duckdb/common/types/timestamp.hpp>

#include "sql/virtual_tables/router.h"
#include "sql/virtual_tables/rows_to_read.h"
#include "sql/virtual_tables/time_use.h"

namespace fulmar::sql::virtual_tables {
namespace {

using format::ValueSet;

// Calls `visit` with the number of each bit, ascending.
template <typename Visit>
void ForEachBit(Bits bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(static_cast<size_t>(std::countr_zero(bits)));
}

ValueSet ValuesWhere(duckdb::ExpressionType comparison, const format::Key& key) {
  using enum duckdb::ExpressionType;
  if (comparison == COMPARE_LESSTHAN || comparison == COMPARE_LESSTHANOREQUALTO) {
    return ValueSet::Below(key, comparison == COMPARE_LESSTHANOREQUALTO);
  }
  return ValueSet::Above(key, comparison == COMPARE_GREATERTHANOREQUALTO);
}

}  // namespace

class Router::Choice {
 public:
  Choice(const Router& router, const Circumstances& circumstances)
      : router_(router), definition_(router.definition_), given_(circumstances), states_(router.sources_.size()) {}

  Route Make() && {
    for (const Test& test : router_.demand_.tests) {
      if (test.column == definition_.time_column) ApplyTimeTest(test);
    }
    Bits witnesses = 0;
    for (const Need& need : router_.needs_) {
      if ((need.providers & ~route_.too_coarse) == 0) router_.Refuse(need, ~Bits{0}, route_.too_coarse, "");
      witnesses |= need.witnesses;
    }
    edges_.reserve(2 * states_.size());
    ForEachBit(witnesses, [&](size_t source) { FindPeriods(source); });
    std::ranges::sort(edges_);
    edges_.erase(std::ranges::unique(edges_).begin(), edges_.end());
    for (size_t edge = 0; edge < edges_.size(); ++edge) AssignStretch(edge);
    AssignNull();
    if (route_.arms.empty()) {
      // No table has a wanted row, so any will do.
      route_.arms.push_back(
          {static_cast<size_t>(std::countr_zero(router_.needs_[0].providers & ~route_.too_coarse)), 1});
    }
    if (route_.arms.size() == 1) TakeTheRest(route_.arms[0]);
    return std::move(route_);
  }

 private:
  struct State {
    // Those that are wanted.
    ValueSet periods;
    // Before it, the table's TTL may have taken some of a period's rows.
    int64_t whole_from = kBeforeAllTime;
    // Once it has had a rival.
    std::optional<RowsToRead> reading;
  };

  struct Pick {
    bool operator==(const Pick&) const = default;

    size_t source = 0;
    Bits needs = 0;
  };

  // Calls `visit` with each of the test's values that is not NULL.
  template <typename Visit>
  void ForEachValue(const Test& test, Visit visit) const {
    for (const size_t operand : test.operands) {
      const format::Column& values = *given_.operands[operand];
      for (size_t row = 0; row < values.Rows(); ++row) {
        if (!values.IsNull(row)) visit(values.KeyAt(row));
      }
    }
  }

  void ApplyTimeTest(const Test& test) {
    const TimeScale scale(test.type);
    ValueSet moments;
    bool is_known = true;
    ForEachValue(test, [&](const format::Key& key) {
      auto own = MomentsWhere(test.rounding, test.comparison, scale.MomentOf(std::get<int64_t>(key)));
      is_known &= own.has_value();
      if (!own) return;
      if (moments.ranges.empty()) std::swap(moments, *own);
      moments.ranges.insert(moments.ranges.end(), own->ranges.begin(), own->ranges.end());
    });
    for (size_t source = 0; source < states_.size(); ++source) {
      const duckdb::interval_t grain = definition_.sources[source].grain;
      if (!IsFineEnough(grain, test.rounding) && !(is_known && IsAligned(moments, grain))) {
        route_.too_coarse |= Bit(source);
      }
    }
    if (!test.filters || !is_known) return;
    std::ranges::sort(moments.ranges, {}, &format::KeyRange::low);
    moments = Joined(std::move(moments));
    window_ = window_ ? window_->Intersect(moments) : std::move(moments);
  }

  void FindPeriods(size_t number) {
    const Source& source = router_.sources_[number];
    const catalog::Snapshot::Table& table = given_.snapshot.TableOf(source.table);
    State& state = states_[number];
    if (!source.coverage) {
      state.periods.accepts_null =
          table->Rows() > 0 || (table->Definition().IsExternal() && RowsToRead(*table, {}).Rows() > 0);
    } else {
      const bool is_committed =
          &given_.committed == &given_.snapshot || given_.committed.FindTable(source.table) == table;
      const auto periods = source.coverage->Periods(table, is_committed, given_.charge);
      state.periods = window_ ? periods->Intersect(*window_) : *periods;
    }
    if (state.periods.accepts_null || !state.periods.ranges.empty()) route_.present |= Bit(number);
    for (const format::KeyRange& range : state.periods.ranges) {
      edges_.push_back(std::get<int64_t>(range.low));
      if (range.high) edges_.push_back(std::get<int64_t>(*range.high));
    }
    if (!source.ttl) return;
    const format::KeyRange period =
        BucketOf(MomentBefore(duckdb::Timestamp::GetCurrentTimestamp().value, *source.ttl), definition_.period);
    edges_.push_back(state.whole_from = std::get<int64_t>(period.high.value()));
  }

  // Its arms go on until those of a later stretch begin.
  void AssignStretch(size_t edge) {
    const int64_t start = edges_[edge];
    Bits present = 0;
    Bits expiring = 0;
    ForEachBit(route_.present, [&](size_t source) {
      if (states_[source].periods.Overlaps(start, start)) present |= Bit(source);
      if (start < states_[source].whole_from) expiring |= Bit(source);
    });
    if (present == 0) return;
    const auto end = edge + 1 < edges_.size() ? std::optional<format::Key>(edges_[edge + 1]) : std::nullopt;
    std::vector<Pick> picks = Assign(present, expiring, [&] { return DescribeMoments({{{start, end}}}); });
    if (picks == last_picks_) return;
    const format::Key from = last_picks_.empty() ? kBeforeAllTime : BucketOf(start, definition_.period).low;
    for (const Pick& pick : last_picks_) ArmOf(pick).moments.ranges.back().high = from;
    for (const Pick& pick : picks) {
      std::vector<format::KeyRange>& ranges = ArmOf(pick).moments.ranges;
      if (ranges.empty() || ranges.back().high != from) ranges.push_back({from});
      ranges.back().high.reset();
    }
    last_picks_ = std::move(picks);
  }

  // Without a time column, all rows count as having no time.
  void AssignNull() {
    Bits present = 0;
    ForEachBit(route_.present, [&](size_t source) {
      if (states_[source].periods.accepts_null) present |= Bit(source);
    });
    if (present == 0) return;
    const auto when = [&] { return definition_.time_column ? DescribeMoments({.accepts_null = true}) : ""; };
    for (const Pick& pick : Assign(present, 0, when)) ArmOf(pick).moments.accepts_null = true;
  }

  // An arm that is alone needs no filter.
  static void TakeTheRest(Route::Arm& arm) {
    arm.moments.ranges.assign(1, {kBeforeAllTime});
    arm.moments.accepts_null = true;
  }

  Route::Arm& ArmOf(Pick pick) {
    const auto found = std::ranges::find_if(
        route_.arms, [&](const Route::Arm& arm) { return arm.source == pick.source && arm.needs == pick.needs; });
    return found != route_.arms.end() ? *found : route_.arms.emplace_back(Route::Arm{pick.source, pick.needs});
  }

  // Meets the needs from the sources that have rows in a stretch. `when` names it.
  template <typename When>
  std::vector<Pick> Assign(Bits present, Bits expiring, When when) {
    std::array<Bits, kMostTables> offers;  // NOLINT(cppcoreguidelines-pro-type-member-init): only some are used.
    std::fill_n(offers.begin(), states_.size(), 0);
    Bits candidates = 0;
    Bits open = 0;
    for (size_t number = 0; number < router_.needs_.size(); ++number) {
      const Need& need = router_.needs_[number];
      if ((present & need.witnesses) == 0) continue;
      Bits best = present & need.providers & ~route_.too_coarse;
      if (best == 0) router_.Refuse(need, present, route_.too_coarse, when());
      if ((best & ~expiring) != 0) best &= ~expiring;
      if ((best & ~router_.realtime_) != 0) best &= ~router_.realtime_;
      ForEachBit(best, [&](size_t source) { offers[source] |= Bit(number); });
      candidates |= best;
      open |= Bit(number);
    }
    return Cover(offers, candidates, open);
  }

  // Takes the source that reads least for each open need that it meets, again and again, and then drops those that the
  // later ones have made idle.
  std::vector<Pick> Cover(std::span<const Bits> offers, Bits candidates, Bits needs) {
    std::vector<Pick> picks;
    for (Bits open = needs; open != 0; open &= ~picks.back().needs) {
      std::optional<size_t> best;
      const auto offer = [&](size_t source) { return Pick{source, offers[source] & open}; };
      ForEachBit(candidates, [&](size_t source) {
        if ((offers[source] & open) != 0 && (!best || IsCheaper(offer(source), offer(*best)))) best = source;
      });
      picks.push_back({best.value(), offers[*best]});
    }
    for (Pick& pick : picks) {
      Bits others = 0;
      for (const Pick& other : picks) others |= &other == &pick ? 0 : other.needs;
      if (others == needs) pick.needs = 0;
    }
    for (Pick& pick : picks) {
      pick.needs &= needs;
      needs &= ~pick.needs;
    }
    std::erase_if(picks, [](const Pick& pick) { return pick.needs == 0; });
    std::ranges::sort(picks, {}, &Pick::source);
    return picks;
  }

  // Tablets are searched only if pruning leaves the answer in doubt.
  bool IsCheaper(Pick one, Pick other) {
    const auto is_cheaper = [&] {
      return Cost(one.source) / std::popcount(one.needs) < Cost(other.source) / std::popcount(other.needs);
    };
    while (true) {
      const bool seems_so = is_cheaper();
      RowsToRead& dearer = ReadingOf(seems_so ? other.source : one.source);
      if (!dearer.IsUpperBound()) return seems_so;
      dearer.Search();
    }
  }

  RowsToRead& ReadingOf(size_t source) {
    std::optional<RowsToRead>& reading = states_[source].reading;
    if (reading) return *reading;
    const catalog::TableSnapshot& table = *given_.snapshot.TableOf(router_.sources_[source].table);
    reading.emplace(table, ConditionsOf(source, table.Definition()));
    if (!given_.wants_rows_to_read) return *reading;
    reading->Search();
    route_.rows_to_read.resize(states_.size());
    route_.rows_to_read[source] = reading->Rows();
    return *reading;
  }

  // The rows that it reads for each moment that it has, so that a table does not win by having fewer periods.
  double Cost(size_t source) {
    const State& state = states_[source];
    const uint64_t rows = ReadingOf(source).Rows();
    const auto period = static_cast<double>(std::max<int64_t>(RoughMicroseconds(definition_.period), 1));
    double length = state.periods.accepts_null ? period : 0;
    for (const auto& [low, high] : state.periods.ranges) {
      const bool is_endless = !high || low == format::Key(kBeforeAllTime);
      length += is_endless
                    ? period
                    : static_cast<double>(std::get<int64_t>(*high)) - static_cast<double>(std::get<int64_t>(low));
    }
    // A join looks each row up. The one more row lets that settle a tie at none.
    return static_cast<double>((rows + 1) * (1 + router_.sources_[source].joins)) / length;
  }

  std::vector<catalog::Condition> ConditionsOf(size_t number, const catalog::TableDefinition& table) const {
    const Source& source = router_.sources_[number];
    std::vector<catalog::Condition> conditions;
    conditions.reserve(source.tested.size() + 1);
    for (size_t i = 0; i < source.tested.size(); ++i) {
      if (!source.tested[i]) continue;
      const Test& test = router_.demand_.tests[i];
      std::vector<format::Key> keys;
      ForEachValue(test, [&](format::Key key) { keys.push_back(std::move(key)); });
      ValueSet values = test.comparison == duckdb::ExpressionType::COMPARE_EQUAL || keys.empty()
                            ? ValueSet::AnyOf(std::move(keys))
                            : ValuesWhere(test.comparison, keys[0]);
      const auto same = std::ranges::find(conditions, *source.tested[i], &catalog::Condition::index);
      if (same == conditions.end()) {
        conditions.push_back({.index = *source.tested[i], .values = std::move(values)});
      } else {
        same->values = same->values.Intersect(values);
      }
    }
    if (window_)
      conditions.push_back({.index = source.coverage->Column(), .values = source.coverage->KeysOf(*window_)});
    if (given_.add_partitions) given_.add_partitions(table, conditions);
    return conditions;
  }

  const Router& router_;
  const Definition& definition_;
  const Circumstances& given_;
  Route route_;
  std::vector<State> states_;
  // The wanted moments, if the query filters by time.
  std::optional<ValueSet> window_;
  std::vector<int64_t> edges_;
  std::vector<Pick> last_picks_;
};

Route Router::Choose(const Circumstances& circumstances) const { return Choice(*this, circumstances).Make(); }

}  // namespace fulmar::sql::virtual_tables
