#include "catalog/pruner.h"

#include <algorithm>

namespace fulmar::catalog {
namespace {

// A search by key that opens no more cells than this leaves the tree in commit order alone.
constexpr size_t kHeadStartCells = 32;

}  // namespace

Pruner::Pruner(const TableDefinition& table, std::span<const Condition> conditions) : table_(table) {
  for (const Condition& condition : conditions) {
    const bool is_known = condition.subject == Condition::Subject::kColumn
                              ? table.FindColumn(condition.index) != nullptr
                              : condition.index < table.partition_by.size();
    if (is_known) tests_.push_back({.condition = &condition});
  }
  descents_[TabletRun::kKeyOrder].order = TabletRun::kKeyOrder;
}

void Pruner::Search(const TabletRun& run, TabletPosition first, std::vector<TabletPosition>& survivors) {
  if (!Prepare(run)) return;
  for (Descent& descent : descents_) {
    descent.level = run.TopLevel();
    descent.cells.assign(1, 0);
    descent.cost = 1;
  }
  // Both trees lead to the same tablets. Stepping the cheaper walk costs about twice what the better tree does, at
  // most.
  auto& [by_commit, by_key] = descents_;
  Descent* descent = &by_key;
  while (!descent->IsFinished()) {
    descent = run.OrdersDiffer() && by_commit.cost + kHeadStartCells < by_key.cost ? &by_commit : &by_key;
    Step(run, *descent);
  }
  for (uint32_t& cell : descent->cells) cell = first + run.IndexAt(cell);
  if (run.OrdersDiffer()) std::ranges::sort(descent->cells);
  survivors.insert(survivors.end(), descent->cells.begin(), descent->cells.end());
}

bool Pruner::Prepare(const TabletRun& run) {
  for (Test& test : tests_) {
    const Condition& condition = *test.condition;
    test.dimension = condition.subject == Condition::Subject::kColumn ? run.Column(condition.index)
                                                                      : &run.Partition(condition.index);
    if (test.dimension != nullptr) {
      test.dimension->zones.Translate(condition.values, test.filter);
      if (!test.dimension->Level(TabletRun::kKeyOrder, run.TopLevel()).MayMatch(0, test.filter)) return false;
    } else {
      const ZoneArray backfill(std::array{Zone::OfBackfill(*table_.FindColumn(condition.index))});
      backfill.Translate(condition.values, test.filter);
      if (!backfill.Cells().MayMatch(0, test.filter)) return false;
    }
  }
  return true;
}

void Pruner::Step(const TabletRun& run, Descent& descent) {
  --descent.level;
  size_t level_size = run.Tablets().size();
  for (size_t level = 0; level < descent.level; ++level) level_size = (level_size - 1) / TabletRun::kFanOut + 1;

  children_.resize(descent.cells.size() * TabletRun::kFanOut);
  uint32_t* end = children_.data();
  const bool is_permuted = descent.level == 0 && descent.order == TabletRun::kCommitOrder;
  for (const uint32_t parent : descent.cells) {
    const size_t last = std::min((parent + 1) * TabletRun::kFanOut, level_size);
    for (uint32_t child = parent * TabletRun::kFanOut; child < last; ++child) {
      *end++ = is_permuted ? run.PlaceOf(child) : child;
    }
  }
  for (const Test& test : tests_) {
    if (test.dimension == nullptr) continue;
    const ZoneCells& cells = test.dimension->Level(descent.order, descent.level);
    end = std::remove_if(children_.data(), end, [&](uint32_t cell) { return !cells.MayMatch(cell, test.filter); });
  }
  descent.cells.assign(children_.data(), end);
  descent.cost += descent.cells.size();
}

}  // namespace fulmar::catalog
