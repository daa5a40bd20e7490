#pragma once

#include <array>
#include <span>
#include <vector>

#include "catalog/condition.h"
#include "catalog/table_definition.h"
#include "catalog/tablet_run.h"

namespace fulmar::catalog {

// Searches runs for the tablets that may meet some conditions. It borrows its arguments. Not thread-safe.
class Pruner {
 public:
  Pruner(const TableDefinition& table, std::span<const Condition> conditions);

  // Appends the positions, ascending, of the run's surviving tablets. The run's first tablet is at `first`.
  void Search(const TabletRun& run, TabletPosition first, std::vector<TabletPosition>& survivors);

 private:
  struct Test {
    const Condition* condition = nullptr;
    // These two are for the run being searched. No dimension means that all of its tablets pass.
    const TabletRun::Dimension* dimension = nullptr;
    ZoneCells::Filter filter;
  };

  // A walk down one tree, a level at a time.
  struct Descent {
    bool IsFinished() const { return level == 0 || cells.empty(); }

    TabletRun::Order order = TabletRun::kCommitOrder;
    size_t level = 0;
    // Those of `level` that may match.
    std::vector<uint32_t> cells;
    // How many cells it will have opened after its next step.
    size_t cost = 0;
  };

  // Sets the tests up for a run. False when none of its tablets can match.
  bool Prepare(const TabletRun& run);
  void Step(const TabletRun& run, Descent& descent);

  const TableDefinition& table_;
  std::vector<Test> tests_;
  std::array<Descent, 2> descents_;
  std::vector<uint32_t> children_;
};

}  // namespace fulmar::catalog
