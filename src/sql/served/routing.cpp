#include "sql/served/routing.h"

#include "sql/served/translator.h"
#include "sql/virtual_tables/routing.h"

namespace fulmar::sql::served {
namespace {

using virtual_tables::Route;

// No request's own key has this byte.
constexpr char kRouteMark = '\xFA';

}  // namespace

void Routing::Make(duckdb::Optimizer& optimizer, const catalog::Snapshot& snapshot, const ServedRequest& request,
                   std::span<const Argument> arguments, duckdb::unique_ptr<duckdb::LogicalOperator>& plan,
                   Attempt& attempt) {
  const auto routing = std::make_shared<Routing>();
  routing->arguments_.assign(arguments.begin(), arguments.end());
  attempt.route = kRouteMark;
  const auto choose = [&](std::shared_ptr<const virtual_tables::Router> router,
                          std::span<const ExpressionPointer> operands) {
    Translator translator(optimizer.GetContext(), arguments);
    Mention& mention = routing->mentions_.emplace_back(Mention{std::move(router)});
    for (const ExpressionPointer& operand : operands)
      mention.operands.push_back(Operand::Of(*translator.Translate(*operand)));
    mention.steps = translator.TakeScalarSteps();
    mention.registers = translator.RegisterCount();

    attempt.is_choosing = true;
    const ServedBudget budget{ServedBudget::kSmallQuery};
    Run run(optimizer.GetContext(), snapshot, budget, mention.registers);
    Route route = routing->Choose(mention, request, snapshot, run);
    route.AppendKey(attempt.route);
    attempt.is_choosing = false;
    return route;
  };
  virtual_tables::RoutePlan(optimizer, snapshot, choose, plan);
  if (!routing->mentions_.empty()) attempt.routing = routing;
}

Served Routing::AppendRoute(duckdb::ClientContext& context, const ServedRequest& request,
                            const catalog::Snapshot& snapshot, const ServedBudget& budget, std::string& key) const {
  key += kRouteMark;
  for (const Mention& mention : mentions_) {
    Run run(context, snapshot, budget, mention.registers);
    try {
      Choose(mention, request, snapshot, run).AppendKey(key);
    } catch (const std::exception&) {
      // DuckDB meets any real fault again, and reports it.
      return run.IsOverBudget() ? Served::kTooLarge : Served::kNo;
    }
  }
  return Served::kYes;
}

Route Routing::Choose(const Mention& mention, const ServedRequest& request, const catalog::Snapshot& snapshot,
                      Run& run) const {
  LoadArguments(arguments_, request, run);
  for (const auto& step : mention.steps) step->Apply(run);
  std::vector<const format::Column*> operands;
  operands.reserve(mention.operands.size());
  for (const Operand& operand : mention.operands) operands.push_back(&operand.In(run));
  return mention.router->Choose(
      {.snapshot = snapshot, .committed = snapshot, .operands = operands, .charge = [&](uint64_t rows) {
         run.Charge(rows);
       }});
}

}  // namespace fulmar::sql::served
