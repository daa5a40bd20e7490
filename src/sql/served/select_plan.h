#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "sql/served/output.h"
#include "sql/served/planner.h"
#include "sql/served/routing.h"

namespace fulmar::sql::served {

// How to answer a statement for all requests that agree on the pinned values. Thread-safe.
class SelectPlan final : public CachedPlan {
 public:
  struct Attempt {
    // Null if there is none, and `reason` then says why.
    std::shared_ptr<const SelectPlan> plan;
    std::string reason;
    std::vector<Pin> pins;
    // The plan, or the reason, is only for this route of the statement's virtual tables.
    Routing::Attempt routed;
    // The requests that are bound to fare alike.
    enum class Reach : uint8_t { kAll, kSamePins, kOnlyThis } reach = Reach::kAll;
  };

  // The context has an open transaction that has changed nothing, and `snapshot` is its own.
  static Attempt Make(duckdb::ClientContext& context, const catalog::Snapshot& snapshot, const ServedRequest& request);

  // The names of its steps.
  std::string Describe() const;

  Served Execute(duckdb::ClientContext& context, const ServedRequest& request, const catalog::Snapshot& snapshot,
                 const ServedBudget& budget, ServedAnswer& answer) const;

 private:
  // `is_routed` says whether rollups may be read, and then whether any is.
  static Attempt Try(duckdb::ClientContext& context, const catalog::Snapshot& snapshot, const ServedRequest& request,
                     bool& is_routed);

  Served RunSteps(duckdb::ClientContext& context, const ServedRequest& request, const catalog::Snapshot& snapshot,
                  const ServedBudget& budget, ServedAnswer& answer) const;

  std::vector<Argument> arguments_;
  Steps steps_;
  std::vector<std::shared_ptr<rollups::Rollup>> rollups_;
  std::vector<Output> outputs_;
  std::vector<Column> columns_;
  // How many requests in a row have been too large for the inline budget, or were taken to be.
  mutable std::atomic<uint32_t> too_large_streak_ = 0;
};

}  // namespace fulmar::sql::served
