#include "sql/served/select_plan.h"

#include <fmt/ranges.h>

#include <duckdb/main/settings.hpp>
#include <duckdb/optimizer/aggregate_function_rewriter.hpp>
#include <duckdb/optimizer/optimizer.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/bound_parameter_map.hpp>

#include "sql/errors.h"
#include "sql/rollups/rollup.h"
#include "sql/rollups/routing.h"
#include "sql/scan/scan_plan.h"
#include "sql/served/open_values.h"
#include "sql/served/translator.h"
#include "sql/session/describe.h"
#include "sql/session/parse.h"
#include "sql/session/values.h"

namespace fulmar::sql::served {
namespace {

// A plan that has been too large for the inline budget this often in a row is then tried with it only once in so many.
constexpr uint32_t kRequestsPerTry = 16;

duckdb::unique_ptr<duckdb::SQLStatement> TreeOf(duckdb::ClientContext& context, const ServedRequest& request) {
  if (request.prepared != nullptr) return std::get<action::Query>(request.prepared->action).tree->Copy();
  const std::string text(request.text->Text());
  if (std::string stripped; duckdb::Parser::StripUnicodeSpaces(text, stripped)) {
    Decline("it has spaces that are not ASCII");
  }
  return ParseQuery(context, text, 0).tree->Copy();
}

// `route` replaces the virtual tables in the plan.
duckdb::BoundStatement Bind(
    duckdb::Binder& binder, duckdb::SQLStatement& tree, Arguments arguments,
    const std::function<void(duckdb::Optimizer&, duckdb::unique_ptr<duckdb::LogicalOperator>&)>& route) {
  duckdb::ClientContext& context = binder.context;
  duckdb::BoundParameterMap parameters(arguments);
  binder.SetParameters(parameters);
  const ScansLeaveNoMark unmarked;
  duckdb::BoundStatement bound = binder.Bind(tree);
  const duckdb::StatementProperties& properties = binder.GetStatementProperties();
  if (!properties.IsReadOnly()) Decline("it writes");
  if (properties.always_require_rebind) Decline("it depends on when or where it is run");
  // This pass often makes a mean the quotient of a sum and a count, which rounds differently. It holds for any rows.
  if (duckdb::Settings::Get<duckdb::EnableOptimizerSetting>(context)) {
    duckdb::Optimizer optimizer(binder, context);
    route(optimizer, bound.plan);
    duckdb::AggregateFunctionRewriter(optimizer).Optimize(bound.plan);
  }
  InlineWith(bound.plan);
  return bound;
}

// Gives a parameter's value in this request, and adds it to the pins.
rollups::ParameterPinner PinnerOf(duckdb::ClientContext& context, const ServedRequest& request,
                                  std::span<const Argument> arguments, std::vector<Pin>& pins) {
  return [&, arguments](const duckdb::BoundParameterExpression& parameter) -> std::optional<duckdb::Value> {
    const Argument& argument = arguments[ArgumentNamed(parameter.Identifier())];
    if (!argument.position || argument.is_list || !parameter.GetReturnType().IsComplete()) return std::nullopt;
    const Pin pin{*argument.position};
    if (std::ranges::count(pins, pin) == 0) pins.push_back(pin);
    std::string ignored;
    return SqlValueOf(context, request, pin.position).TryCastAs(context, parameter.GetReturnType(), &ignored);
  };
}

// A prepared statement's rows are sent as it promised. Only the digits of a number may differ without a cast.
bool Conforms(const std::vector<Column>& actual, const std::vector<Column>& promised) {
  return std::ranges::equal(actual, promised, [](const Column& one, const Column& other) {
    return one.type.id == other.type.id && one.type.is_array == other.type.is_array && one.name == other.name;
  });
}

}  // namespace

SelectPlan::Attempt SelectPlan::Make(duckdb::ClientContext& context, const catalog::Snapshot& snapshot,
                                     const ServedRequest& request) {
  bool is_routed = true;
  Attempt routed = Try(context, snapshot, request, is_routed);
  if (routed.plan || !is_routed) return routed;
  // The table's own rows may still be served, while they are few.
  is_routed = false;
  Attempt plain = Try(context, snapshot, request, is_routed);
  plain.pins = std::move(routed.pins);
  return plain;
}

SelectPlan::Attempt SelectPlan::Try(duckdb::ClientContext& context, const catalog::Snapshot& snapshot,
                                    const ServedRequest& request, bool& is_routed) {
  using Reach = Attempt::Reach;
  const bool may_route = std::exchange(is_routed, false);
  Attempt attempt;
  try {
    const auto tree = TreeOf(context, request);
    if (tree->type != duckdb::StatementType::SELECT_STATEMENT) Decline("it is not a SELECT");
    const auto open_tree = tree->Copy();
    attempt.reach = Reach::kOnlyThis;
    const Arguments values =
        request.prepared != nullptr ? MakeArguments(context, *request.prepared, request.values) : Arguments();
    attempt.reach = Reach::kAll;
    OpenValues open = LeaveValuesOpen(context, request, open_tree->Cast<duckdb::SelectStatement>());
    attempt.pins = std::move(open.pins);
    const auto binder = duckdb::Binder::CreateBinder(context);
    duckdb::BoundStatement bound = Bind(*binder, *open_tree, values, [&](duckdb::Optimizer& optimizer, auto& root) {
      Routing::Make(optimizer, snapshot, request, open.arguments, root, attempt.routed);
    });
    if (attempt.routed.routing) attempt.reach = Reach::kSamePins;
    auto plan = std::make_shared<SelectPlan>();
    plan->arguments_ = std::move(open.arguments);
    if (may_route) {
      plan->rollups_ =
          rollups::RouteCachedPlan(*binder, bound.plan, PinnerOf(context, request, plan->arguments_, attempt.pins));
      is_routed = !plan->rollups_.empty();
    }
    plan->steps_ = PlanSteps(context, snapshot, plan->arguments_, bound.plan);

    // With its values in place, the statement must bind too, and to the same columns.
    attempt.reach = Reach::kOnlyThis;
    const BoundColumns real = BindColumns(context, *tree, values);
    attempt.reach = Reach::kSamePins;
    if (real.types != bound.types || real.types.size() != plan->steps_.outputs.size())
      Decline("its types depend on its values");
    plan->columns_ = ClientColumns(real.names, real.types);
    for (size_t i = 0; i < real.types.size(); ++i)
      plan->outputs_.emplace_back(plan->steps_.outputs[i], real.types[i], IsUtc(context));
    attempt.plan = std::move(plan);
  } catch (const Error& error) {
    attempt.reason = error.what();
  } catch (const std::exception& exception) {
    const duckdb::ErrorData error(exception);
    attempt.reason = FromDuckDb(error).what();
    if (attempt.reach == Reach::kAll) attempt.reach = Reach::kSamePins;
    if (error.Type() == duckdb::ExceptionType::INTERRUPT) attempt.reach = Reach::kOnlyThis;
  }
  if (attempt.routed.is_choosing) attempt.reach = Reach::kOnlyThis;
  return attempt;
}

std::string SelectPlan::Describe() const {
  std::vector<std::string_view> names;
  for (const auto& step : steps_.steps) {
    if (!step->Name().empty()) names.push_back(step->Name());
  }
  return fmt::to_string(fmt::join(names, ", "));
}

Served SelectPlan::Execute(duckdb::ClientContext& context, const ServedRequest& request,
                           const catalog::Snapshot& snapshot, const ServedBudget& budget, ServedAnswer& answer) const {
  const bool has_promise = request.prepared != nullptr && request.prepared->columns;
  answer.columns = has_promise ? &*request.prepared->columns : &columns_;
  answer.tables = steps_.tables;
  if (has_promise && !Conforms(columns_, *answer.columns)) return Served::kNo;
  if (budget.work > ServedBudget::kInline) return RunSteps(context, request, snapshot, budget, answer);

  const uint32_t streak = too_large_streak_.load(std::memory_order_relaxed);
  const bool is_worth_trying = streak < kRequestsPerTry || streak % kRequestsPerTry == 0;
  const Served outcome = is_worth_trying ? RunSteps(context, request, snapshot, budget, answer) : Served::kTooLarge;
  // Most plans are never too large, and a store would have their threads contend for the line.
  if (const uint32_t next = outcome == Served::kTooLarge ? streak + 1 : 0; next != streak) {
    too_large_streak_.store(next, std::memory_order_relaxed);
  }
  return outcome;
}

Served SelectPlan::RunSteps(duckdb::ClientContext& context, const ServedRequest& request,
                            const catalog::Snapshot& snapshot, const ServedBudget& budget, ServedAnswer& answer) const {
  Run run(context, snapshot, budget, steps_.registers);
  try {
    LoadArguments(arguments_, request, run);
    for (const auto& step : steps_.steps) step->Apply(run);
    run.Charge(run.Rows() * outputs_.size() * work::kRow);
    answer.rows.width = outputs_.size();
    answer.rows.values.resize(run.Rows() * outputs_.size());
    for (size_t column = 0; column < outputs_.size(); ++column) outputs_[column].Write(run, column, answer.rows);
    for (const auto& rollup : rollups_) rollup->CountUse();
    return Served::kYes;
  } catch (const std::exception&) {
    if (run.IsCancelled()) throw;
    // DuckDB meets any real fault again, and reports it.
    return run.IsOverBudget() ? Served::kTooLarge : Served::kNo;
  }
}

}  // namespace fulmar::sql::served
