// Prunes a million tablets to fifty in three ways, and prints the median times as one line of JSON:
//   index: TableSnapshot::Prune.
//   each:  the same conditions, tested against each tablet's bounds in turn.
//   flat:  a loop written for this one query, over plain arrays. No general test of each tablet can beat it.
// The table has a partition for each of 1,000 days, and each is sorted by a key into 1,000 tablets. Every query asks
// for another day and range of keys, so the index is mostly not in the processor's cache.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "catalog/table_snapshot.h"
#include "catalog/tablet_run.h"

namespace fulmar::catalog {
namespace {

constexpr int64_t kDays = 1000;
constexpr int64_t kTabletsInDay = 1000;
constexpr int64_t kTablets = kDays * kTabletsInDay;
constexpr int64_t kKeysInTablet = 10'000;
constexpr int64_t kKeptTablets = 50;
constexpr int64_t kTabletsInCommit = 1000;
constexpr int kQueries = 101;

int64_t IntegerKey(int64_t number) { return number; }
std::string UrlKey(int64_t number) { return fmt::format("https://example.com/v/{:08}", number); }

// The tablets' bounds, in commit order.
template <typename Key>
struct FlatTablets {
  std::vector<TabletPosition> Scan(int64_t day, const Key& first, const Key& last) const {
    std::vector<TabletPosition> kept;
    for (TabletPosition tablet = 0; tablet < days.size(); ++tablet) {
      if (days[tablet] == day && minimums[tablet] <= last && maximums[tablet] >= first) kept.push_back(tablet);
    }
    return kept;
  }

  std::vector<int64_t> days;
  std::vector<Key> minimums;
  std::vector<Key> maximums;
};

// The same bounds, as conditions are tested against them.
class KeyBounds {
 public:
  template <typename Key>
  explicit KeyBounds(const FlatTablets<Key>& tablets)
      : days_(tablets.days.begin(), tablets.days.end()),
        minimums_(tablets.minimums.begin(), tablets.minimums.end()),
        maximums_(tablets.maximums.begin(), tablets.maximums.end()) {}

  std::vector<TabletPosition> TestEach(std::span<const Condition> conditions) const {
    std::vector<TabletPosition> kept;
    for (TabletPosition tablet = 0; tablet < days_.size(); ++tablet) {
      const auto may_match = [&](const Condition& condition) {
        return condition.subject == Condition::Subject::kPartitionLevel
                   ? condition.values.Overlaps(days_[tablet], days_[tablet])
                   : condition.values.Overlaps(minimums_[tablet], maximums_[tablet]);
      };
      if (std::ranges::all_of(conditions, may_match)) kept.push_back(tablet);
    }
    return kept;
  }

 private:
  std::vector<format::Key> days_;
  std::vector<format::Key> minimums_;
  std::vector<format::Key> maximums_;
};

template <typename Key>
FlatTablets<Key> MakeTablets(Key (*key)(int64_t), bool shuffled, std::mt19937_64& random) {
  std::vector<int64_t> order(kTablets);
  std::iota(order.begin(), order.end(), 0);
  if (shuffled) std::ranges::shuffle(order, random);
  FlatTablets<Key> tablets;
  for (const int64_t tablet : order) {
    const int64_t first_key = tablet % kTabletsInDay * kKeysInTablet;
    tablets.days.push_back(tablet / kTabletsInDay);
    tablets.minimums.push_back(key(first_key));
    tablets.maximums.push_back(key(first_key + kKeysInTablet - 1));
  }
  return tablets;
}

template <typename Key>
TableSnapshot CommitAll(const FlatTablets<Key>& tablets) {
  TableSnapshot table({.columns = {{.id = 0}}, .partition_by = {"day"}, .sorted_by = {0}});
  std::vector<TabletRecord> records(kTabletsInCommit);
  std::vector<NewTablet> commit(kTabletsInCommit);
  for (int64_t tablet = 0; tablet < kTablets; ++tablet) {
    const format::ColumnSummary keys{
        .has_bounds = true, .minimum = tablets.minimums[tablet], .maximum = tablets.maximums[tablet]};
    const int64_t slot = tablet % kTabletsInCommit;
    records[slot] = {.partition = {tablets.days[tablet]}, .summary = {.rows = kKeysInTablet, .columns = {keys}}};
    commit[slot].record = &records[slot];
    if (slot == kTabletsInCommit - 1) table = table.Appended(commit);
  }
  return table;
}

// Runs each query once, and returns the median time in microseconds.
template <typename Prune>
double Time(const Prune& prune, std::vector<std::vector<TabletPosition>>& answers) {
  std::vector<double> times;
  answers.resize(kQueries);
  for (int query = 0; query < kQueries; ++query) {
    const auto start = std::chrono::steady_clock::now();
    answers[query] = prune(query);
    times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[kQueries / 2];
}

template <typename Key>
std::string Measure(const char* name, Key (*key)(int64_t), bool shuffled) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): every run does the same work
  const FlatTablets<Key> tablets = MakeTablets(key, shuffled, random);
  const TableSnapshot table = CommitAll(tablets);

  std::vector<std::tuple<int64_t, Key, Key>> ranges;
  std::vector<std::vector<Condition>> conditions;
  for (int query = 0; query < kQueries; ++query) {
    const auto day = static_cast<int64_t>(random() % kDays);
    const auto start = static_cast<int64_t>(random() % (kTabletsInDay - kKeptTablets)) * kKeysInTablet;
    const Key first = key(start);
    const Key last = key(start + kKeptTablets * kKeysInTablet - 1);
    ranges.emplace_back(day, first, last);
    conditions.push_back({{Condition::Subject::kPartitionLevel, 0, format::ValueSet::Equal(day)},
                          {Condition::Subject::kColumn, 0,
                           format::ValueSet::Above(first, true).Intersect(format::ValueSet::Below(last, true))}});
  }

  std::vector<std::vector<TabletPosition>> expected;
  std::vector<std::vector<TabletPosition>> tested;
  std::vector<std::vector<TabletPosition>> found;
  const double flat_time = Time(
      [&](int query) {
        const auto& [day, first, last] = ranges[query];
        return tablets.Scan(day, first, last);
      },
      expected);
  const KeyBounds bounds(tablets);
  const double each_time = Time([&](int query) { return bounds.TestEach(conditions[query]); }, tested);
  const double index_time = Time([&](int query) { return table.Prune(conditions[query]); }, found);
  if (found != expected || tested != expected)
    throw std::logic_error(fmt::format("{}: the three ways keep different tablets", name));
  return fmt::format(R"({{"name": "{}", "tablets": {}, "kept": {}, "index_microseconds": {:.2f}, )"
                     R"("each_microseconds": {:.2f}, "flat_microseconds": {:.2f}}})",
                     name, table.TabletCount(), found.front().size(), index_time, each_time, flat_time);
}

}  // namespace
}  // namespace fulmar::catalog

int main() {
  using namespace fulmar::catalog;
  const std::vector<std::string> cases = {Measure("integer keys, committed in order", IntegerKey, false),
                                          Measure("integer keys, committed at random", IntegerKey, true),
                                          Measure("URL keys, committed in order", UrlKey, false),
                                          Measure("URL keys, committed at random", UrlKey, true)};
  fmt::print("{{\"cases\": [{}]}}\n", fmt::join(cases, ", "));
}
