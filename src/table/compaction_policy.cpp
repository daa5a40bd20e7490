// Small tablets, and layers of tablets whose keys overlap, are merged by one rule: take the smallest few, as long as
// the largest of them is at most kLargestToRest times the rest. A row then moves to something at least half as large
// again each time that it is rewritten, which bounds both its rewrites and what is left unmerged by a logarithm.
#include "table/compaction_policy.h"

#include <algorithm>
#include <compare>
#include <map>
#include <numeric>

#include "table/rewrite.h"

namespace fulmar::table {
namespace {

using Group = std::vector<const Candidate*>;
using Jobs = std::vector<CompactionJob>;

constexpr uint64_t kLargestToRest = 2;
constexpr size_t kFewestSmallTablets = 4;
constexpr size_t kFewestLayers = 3;
constexpr size_t kMostLayersAtOnce = 32;
// A tablet is rewritten once one of this many rows is dead.
constexpr uint64_t kRowsPerDeadRow = 4;

// NULLs come last.
bool IsBefore(const SortKey& left, const SortKey& right) {
  return std::ranges::lexicographical_compare(left, right, [](const auto& one, const auto& other) {
    return one.has_value() && (!other.has_value() || *one < *other);
  });
}

bool StartsBefore(const Candidate* left, const Candidate* right) {
  if (left->shape->first != right->shape->first) return IsBefore(left->shape->first, right->shape->first);
  return IsBefore(left->shape->last, right->shape->last);
}

size_t LiveBytes(const Candidate& tablet) {
  return tablet.live_rows == 0 ? 0 : tablet.shape->decoded_bytes * tablet.live_rows / tablet.rows;
}

// A dead row takes only its place.
size_t MemoryFor(const Candidate& tablet) {
  return MemoryToRewrite(tablet.live_rows, LiveBytes(tablet)) + (tablet.rows - tablet.live_rows) * sizeof(uint32_t);
}

uint64_t LiveRows(std::span<const Candidate* const> tablets) {
  return std::transform_reduce(tablets.begin(), tablets.end(), uint64_t{0}, std::plus(),
                               [](const Candidate* tablet) { return tablet->live_rows; });
}

CompactionJob JobOf(std::span<const Candidate* const> tablets) {
  CompactionJob job;
  for (const Candidate* tablet : tablets) job.push_back(tablet->position);
  std::ranges::sort(job);
  return job;
}

// The fewest groups within which no two tablets overlap. The tablets are in the order of StartsBefore. Each follows
// the one that ends closest before it, so that the tablets of one rewrite mostly stay together.
std::vector<Group> Layers(const Group& tablets) {
  const auto ends_before = [](const SortKey* left, const SortKey* right) { return IsBefore(*left, *right); };
  std::multimap<const SortKey*, size_t, decltype(ends_before)> layers_by_end;
  std::vector<Group> layers;
  for (const Candidate* tablet : tablets) {
    const auto overlapping = layers_by_end.upper_bound(&tablet->shape->first);
    size_t layer = layers.size();
    if (overlapping == layers_by_end.begin()) {
      layers.emplace_back();
    } else {
      layer = layers_by_end.extract(std::prev(overlapping)).mapped();
    }
    layers[layer].push_back(tablet);
    layers_by_end.emplace(&tablet->shape->last, layer);
  }
  return layers;
}

// Cuts tablets that are in the order of StartsBefore wherever none overlaps the next.
std::vector<Group> Clusters(const Group& tablets) {
  std::vector<Group> clusters;
  const SortKey* end = nullptr;
  for (const Candidate* tablet : tablets) {
    if (end == nullptr || !IsBefore(tablet->shape->first, *end)) clusters.emplace_back();
    if (end == nullptr || IsBefore(*end, tablet->shape->last)) end = &tablet->shape->last;
    clusters.back().push_back(tablet);
  }
  return clusters;
}

class Planner {
 public:
  Planner(std::span<const Candidate> tablets, CompactionLimits limits, Effort effort)
      : limits_(limits), effort_(effort) {
    for (const Candidate& tablet : tablets) (tablet.live_rows == 0 ? dead_ : live_).push_back(&tablet);
  }

  Jobs Plan() const {
    Jobs jobs = InBatches(dead_, 1);
    std::ranges::move(effort_ == Effort::kPurgeAll ? Purge() : Merge(), std::back_inserter(jobs));
    return jobs;
  }

 private:
  Jobs Merge() const {
    Jobs jobs = Reindex();
    if (jobs.empty()) jobs = EachAlone([](const Candidate& tablet) { return !tablet.shape->is_sorted; });
    if (jobs.empty()) jobs = MergeOverlapping();
    if (jobs.empty()) jobs = MergeSmall();
    if (jobs.empty() && effort_ == Effort::kBackground) jobs = Purge();
    return jobs;
  }

  // These may pass the limit on memory, or else the large tablets of a load would never gain an index. The load had
  // room for several of them.
  Jobs Reindex() const {
    Jobs jobs;
    for (const Candidate* tablet : live_) {
      if (!tablet->shape->has_table_indexes) jobs.push_back({tablet->position});
    }
    return jobs;
  }

  Jobs Purge() const {
    return EachAlone([&](const Candidate& tablet) {
      const uint64_t dead_rows = tablet.rows - tablet.live_rows;
      return effort_ == Effort::kPurgeAll ? dead_rows > 0 : dead_rows * kRowsPerDeadRow >= tablet.rows;
    });
  }

  template <typename Predicate>
  Jobs EachAlone(Predicate is_wanted) const {
    Jobs jobs;
    for (const Candidate* tablet : live_) {
      if (is_wanted(*tablet) && MemoryFor(*tablet) <= limits_.memory_bytes) jobs.push_back({tablet->position});
    }
    return jobs;
  }

  // How many of the first of some ascending sizes to merge.
  size_t CountToMerge(std::span<const uint64_t> sizes, size_t fewest) const {
    if (effort_ != Effort::kBackground) return sizes.size() < 2 ? 0 : sizes.size();
    uint64_t rest = std::reduce(sizes.begin(), sizes.end());
    for (size_t count = sizes.size(); count >= fewest; --count) {
      rest -= sizes[count - 1];
      if (sizes[count - 1] <= rest * kLargestToRest) return count;
    }
    return 0;
  }

  size_t CountThatFit(std::span<const Candidate* const> tablets) const {
    size_t count = 0;
    for (size_t bytes = 0; count < tablets.size(); ++count) {
      bytes += MemoryFor(*tablets[count]);
      if (bytes > limits_.memory_bytes) break;
    }
    return count;
  }

  // Any two small tablets fit in one, with room for a poor estimate, so each merge leaves fewer.
  bool IsSmall(const Candidate& tablet) const {
    return tablet.live_rows * 2 <= limits_.tablet_rows && LiveBytes(tablet) * 4 <= format::kDefaultTabletBytes &&
           MemoryFor(tablet) * 4 * kTabletsInCompaction <= limits_.memory_bytes;
  }

  Jobs MergeSmall() const {
    Group small = live_;
    std::erase_if(small, [&](const Candidate* tablet) { return !IsSmall(*tablet); });
    std::ranges::stable_sort(small, {}, &Candidate::live_rows);
    std::vector<uint64_t> sizes(small.size());
    std::ranges::transform(small, sizes.begin(), &Candidate::live_rows);
    small.resize(CountToMerge(sizes, kFewestSmallTablets));
    // Should they need several rewrites, neighbours go together.
    std::ranges::stable_sort(small, StartsBefore);
    return InBatches(small, 2);
  }

  Jobs InBatches(std::span<const Candidate* const> tablets, size_t fewest) const {
    Jobs jobs;
    while (tablets.size() >= fewest) {
      const size_t count = std::max(CountThatFit(tablets), fewest);
      jobs.push_back(JobOf(tablets.first(count)));
      tablets = tablets.subspan(count);
    }
    return jobs;
  }

  Jobs MergeOverlapping() const {
    Group sorted = live_;
    std::erase_if(sorted, [](const Candidate* tablet) { return tablet->shape->first.empty(); });
    std::ranges::sort(sorted, StartsBefore);
    Jobs jobs;
    for (const Group& cluster : Clusters(sorted)) MergeLayers(Layers(cluster), jobs);
    return jobs;
  }

  void MergeLayers(std::vector<Group> layers, Jobs& jobs) const {
    std::ranges::stable_sort(layers, {}, [](const Group& layer) { return LiveRows(layer); });
    std::vector<uint64_t> sizes(layers.size());
    std::ranges::transform(layers, sizes.begin(), [](const Group& layer) { return LiveRows(layer); });
    size_t count = CountToMerge(sizes, kFewestLayers);
    const size_t jobs_before = jobs.size();
    // When memory is too short for so many layers, fewer are tried.
    while (count > 0) {
      Group tablets;
      for (const Group& layer : std::span(layers).first(count))
        tablets.insert(tablets.end(), layer.begin(), layer.end());
      std::ranges::sort(tablets, StartsBefore);
      for (const Group& cluster : Clusters(tablets)) {
        if (const size_t taken = CountToSweep(cluster); taken >= 2)
          jobs.push_back(JobOf(std::span(cluster).first(taken)));
      }
      if (jobs.size() > jobs_before) return;
      count = CountToMerge(std::span(sizes).first(std::min(count - 1, kMostLayersAtOnce)), 2);
    }
  }

  // A cluster that does not fit in memory is rewritten from its lowest keys up. Rows above the first tablet that is
  // left out will be rewritten again, so at least half must lie below it.
  size_t CountToSweep(const Group& cluster) const {
    const size_t count = CountThatFit(cluster);
    if (count == cluster.size()) return count;
    const auto taken = std::span(cluster).first(count);
    uint64_t settled_rows = 0;
    for (const Candidate* tablet : taken) {
      if (!IsBefore(cluster[count]->shape->first, tablet->shape->last)) settled_rows += tablet->live_rows;
    }
    return settled_rows * 2 >= LiveRows(taken) ? count : 0;
  }

  CompactionLimits limits_;
  Effort effort_;
  Group live_;
  Group dead_;
};

}  // namespace

std::vector<CompactionJob> PlanCompaction(std::span<const Candidate> tablets, CompactionLimits limits, Effort effort) {
  return Planner(tablets, limits, effort).Plan();
}

}  // namespace fulmar::table
