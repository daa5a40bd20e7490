#pragma once

#include <duckdb/optimizer/optimizer.hpp>
#include <memory>
#include <string>
#include <vector>

#include "sql/served/arguments.h"
#include "sql/served/condition.h"

namespace fulmar::sql::virtual_tables {
class Router;
struct Route;
}  // namespace fulmar::sql::virtual_tables

namespace fulmar::sql::served {

// What is cached for a statement that reads virtual tables. Each execution routes them anew, on its own values and
// snapshot, and then runs the plan that is cached under that route. Immutable and thread-safe.
class Routing final : public CachedPlan {
 public:
  struct Attempt {
    // Null if the plan has no virtual table.
    std::shared_ptr<const Routing> routing;
    std::string route;
    // Whether what was thrown, if anything, came of this request's values or snapshot.
    bool is_choosing = false;
  };

  // Replaces the virtual tables in a plan with open values, as this request has them routed.
  static void Make(duckdb::Optimizer& optimizer, const catalog::Snapshot& snapshot, const ServedRequest& request,
                   std::span<const Argument> arguments, duckdb::unique_ptr<duckdb::LogicalOperator>& plan,
                   Attempt& attempt);

  // If it says kYes, it has appended the route to `key`.
  Served AppendRoute(duckdb::ClientContext& context, const ServedRequest& request, const catalog::Snapshot& snapshot,
                     const ServedBudget& budget, std::string& key) const;

 private:
  struct Mention {
    std::shared_ptr<const virtual_tables::Router> router;
    // They work the operands out from the arguments.
    std::vector<std::unique_ptr<Step>> steps;
    size_t registers = 0;
    std::vector<Operand> operands;
  };

  virtual_tables::Route Choose(const Mention& mention, const ServedRequest& request, const catalog::Snapshot& snapshot,
                               Run& run) const;

  std::vector<Argument> arguments_;
  std::vector<Mention> mentions_;
};

}  // namespace fulmar::sql::served
