#include "sql/native/scan_chain.h"

#include <algorithm>
#include <duckdb/common/types/column/column_data_collection.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/filter/expression_filter.hpp>
#include <duckdb/planner/operator/logical_column_data_get.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <ranges>

#include "sql/scan/pushed_filters.h"

namespace fulmar::sql {
namespace {

using duckdb::LogicalOperator;
using duckdb::LogicalOperatorType;

constexpr const char* kFiltersHeading = "Native Filters";

// DuckDB turns a long IN list into a mark join with its constants.
bool IsInList(LogicalOperator& operation) {
  if (operation.type != LogicalOperatorType::LOGICAL_COMPARISON_JOIN) return false;
  const auto& join = operation.Cast<duckdb::LogicalComparisonJoin>();
  return join.join_type == duckdb::JoinType::MARK && join.children[1]->type == LogicalOperatorType::LOGICAL_CHUNK_GET &&
         join.children[1]->GetColumnBindings().size() == 1 && join.conditions.size() == 1 &&
         join.conditions[0].IsComparison() &&
         join.conditions[0].GetComparisonType() == duckdb::ExpressionType::COMPARE_EQUAL &&
         join.conditions[0].GetRHS().GetExpressionClass() == duckdb::ExpressionClass::BOUND_COLUMN_REF;
}

}  // namespace

std::unique_ptr<ScanChain> ScanChain::Lower(duckdb::ClientContext& context, LogicalOperator& top, bool may_unnest) {
  std::vector<LogicalOperator*> operations;
  LogicalOperator* bottom = &top;
  while (bottom->type == LogicalOperatorType::LOGICAL_PROJECTION ||
         bottom->type == LogicalOperatorType::LOGICAL_FILTER || IsInList(*bottom) ||
         (may_unnest && bottom->type == LogicalOperatorType::LOGICAL_UNNEST)) {
    operations.push_back(bottom);
    bottom = bottom->children[0].get();
  }
  // A scan that a join above will narrow at run time may have far less to read than a native operator would.
  if (ScanPlan::Of(*bottom) == nullptr || bottom->Cast<duckdb::LogicalGet>().dynamic_filters) return nullptr;

  auto chain = std::make_unique<ScanChain>(bottom->Cast<duckdb::LogicalGet>());
  const auto add = [&](LogicalOperator* operation) { return chain->AddOperator(*operation); };
  if (!chain->AddPushedFilters(context) || !std::ranges::all_of(std::views::reverse(operations), add)) return nullptr;
  return chain;
}

ScanChain::ScanChain(duckdb::LogicalGet& get) : get_(get), plan_(*ScanPlan::Of(get)) {
  const auto& columns = get.GetColumnIds();
  for (size_t i = 0; i < columns.size(); ++i) {
    Define({get.table_index, duckdb::ProjectionIndex(i)},
           duckdb::make_uniq<duckdb::BoundReferenceExpression>(
               get.GetColumnName(columns[i]), get.GetColumnType(columns[i]), columns[i].GetPrimaryIndex()));
  }
}

void ScanChain::Define(duckdb::ColumnBinding binding, duckdb::unique_ptr<duckdb::Expression> expression) {
  lowerer_.Define(binding, *definitions_.emplace_back(std::move(expression)));
}

bool ScanChain::AddFilter(const duckdb::Expression& predicate) {
  const auto lowered = lowerer_.Predicate(predicate);
  if (!lowered) return false;
  if (unnest_) {
    unnest_->filter = plan_.program.And({unnest_->filter, *lowered});
  } else {
    plan_.filters.push_back(*lowered);
  }
  plan_.description[kFiltersHeading].push_back(predicate.GetName().GetIdentifierName());
  return true;
}

bool ScanChain::AddPushedFilters(duckdb::ClientContext& context) {
  const PushedFilters pushed(context, get_.GetColumnIds(), &get_.table_filters, plan_);
  for (const auto& entry : get_.table_filters) {
    const auto& filter = duckdb::ExpressionFilter::GetExpressionFilter(entry.Filter(), "ScanChain");
    if (duckdb::ExpressionFilter::IsOptionalFilter(filter)) continue;
    plan_.description[kFiltersHeading].push_back(
        filter.ToString(get_.GetColumnName(get_.GetColumnIndex(entry.GetIndex())).GetIdentifierName()));
  }
  return std::ranges::all_of(pushed.residuals, &PushedFilters::Residual::is_optional);
}

bool ScanChain::AddOperator(LogicalOperator& operation) {
  if (operation.type == LogicalOperatorType::LOGICAL_FILTER) {
    return std::ranges::all_of(operation.expressions, [this](const auto& predicate) { return AddFilter(*predicate); });
  }
  if (operation.type == LogicalOperatorType::LOGICAL_UNNEST) return AddUnnest(operation);
  if (operation.type != LogicalOperatorType::LOGICAL_PROJECTION) return AddInList(operation);
  const auto bindings = operation.GetColumnBindings();
  for (size_t i = 0; i < bindings.size(); ++i) lowerer_.Define(bindings[i], *operation.expressions[i]);
  // Such an expression may be there for its effect, which must not be skipped.
  return std::ranges::none_of(operation.expressions, [](const auto& expression) { return expression->IsVolatile(); });
}

bool ScanChain::AddUnnest(LogicalOperator& operation) {
  if (unnest_ || operation.expressions.size() != 1) return false;
  const duckdb::Expression& list = *operation.expressions[0]->Cast<duckdb::BoundUnnestExpression>().Child();
  const auto lowered = lowerer_.Unnest(operation.GetColumnBindings().back(), list);
  if (!lowered) return false;
  unnest_ = {*lowered, plan_.program.And({})};
  plan_.description["Unnest"] = {list.GetName().GetIdentifierName()};
  return true;
}

bool ScanChain::AddInList(LogicalOperator& operation) {
  const auto& join = operation.Cast<duckdb::LogicalComparisonJoin>();
  const auto& constants = *join.children[1]->Cast<duckdb::LogicalColumnDataGet>().collection;
  // With no constants the mark would be FALSE even for NULL, which IN is not.
  if (constants.Count() == 0 || constants.ColumnCount() != 1) return false;
  auto list = duckdb::make_uniq<duckdb::BoundOperatorExpression>(duckdb::ExpressionType::COMPARE_IN,
                                                                 duckdb::LogicalType::BOOLEAN);
  list->GetChildrenMutable().push_back(join.conditions[0].GetLHS().Copy());
  for (const duckdb::DataChunk& chunk : constants.Chunks()) {
    for (size_t row = 0; row < chunk.size(); ++row) {
      list->GetChildrenMutable().push_back(duckdb::make_uniq<duckdb::BoundConstantExpression>(chunk.GetValue(0, row)));
    }
  }
  Define({join.mark_index, duckdb::ProjectionIndex(0)}, std::move(list));
  return true;
}

void MoveFilterIntoScan(LogicalOperator& operation) {
  if (operation.type != LogicalOperatorType::LOGICAL_FILTER || ScanPlan::Of(*operation.children[0]) == nullptr) return;
  ScanChain chain(operation.children[0]->Cast<duckdb::LogicalGet>());
  // The lowerer knows expressions by address, so none is freed while it is in use.
  auto& predicates = operation.expressions;
  const auto moved =
      std::ranges::stable_partition(predicates, [&](const auto& predicate) { return !chain.AddFilter(*predicate); });
  if (moved.empty()) return;
  predicates.erase(moved.begin(), moved.end());
  chain.Get().bind_data = chain.Plan().Copy();
  chain.Get().function.verify_serialization = false;
}

}  // namespace fulmar::sql
