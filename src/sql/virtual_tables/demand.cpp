// A summary has one row in place of all those that agree on its dimensions. That changes no answer if the rows reach
// an aggregate or a DISTINCT through operators that treat each row by itself and look only at dimensions, and the
// aggregate either combines a metric by the metric's own function or does not care how often a value comes.

#include "sql/virtual_tables/demand.h"

#include <duckdb/planner/column_binding_map.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/operator/list.hpp>

#include "base/error.h"
#include "sql/native/aggregate_lowering.h"
#include "sql/scan/value_tests.h"
#include "sql/served/translator.h"
#include "sql/virtual_tables/column_uses.h"
#include "sql/virtual_tables/placeholder.h"

namespace fulmar::sql::virtual_tables {
namespace {

using duckdb::Expression;
using duckdb::JoinType;
using duckdb::LogicalOperator;
using duckdb::LogicalOperatorType;

// Nested queries can double an expression's size at each level.
constexpr size_t kMostExpressionParts = 1'000'000;

// Leaves the way from the first placeholder up to `operation`.
bool FindPath(OperatorPointer& operation, std::vector<OperatorPointer*>& path) {
  const bool is_found = DefinitionAt(*operation) != nullptr ||
                        std::ranges::any_of(operation->children, [&](auto& child) { return FindPath(child, path); });
  if (is_found) path.push_back(&operation);
  return is_found;
}

// Follows a placeholder's rows up through the plan, until no operator can see its columns.
class Follower {
 public:
  Follower(duckdb::ClientContext& context, Mention& mention) : mention_(mention), uses_(context, mention) {}

  void Follow(const std::vector<OperatorPointer*>& path) {
    auto& get = (*path[0])->Cast<duckdb::LogicalGet>();
    for (size_t i = 0; i < get.GetColumnIds().size(); ++i) {
      const size_t column = get.GetColumnIds()[i].GetPrimaryIndex();
      columns_[{get.table_index, duckdb::ProjectionIndex(i)}] = column;
    }
    size_t top = 1;
    while (top < path.size() && Pass(**path[top], **path[top - 1])) ++top;
    if (top == path.size()) UseRows(**path.back());

    Demand& demand = mention_.demand;
    demand.lists_dimensions |= demand.metrics.empty();
    const bool has_aggregate = demand.needs_detail.empty() && !mention_.calls.empty();
    mention_.is_separable &= has_aggregate;
    if (!has_aggregate) mention_.calls.clear();
    mention_.path.assign(path.begin(), path.begin() + static_cast<ptrdiff_t>(has_aggregate ? top + 1 : 1));
  }

 private:
  // Returns whether the operator passes on the rows that it gets from `child`.
  bool Pass(LogicalOperator& operation, LogicalOperator& child) {
    using enum LogicalOperatorType;
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(operation, [&](ExpressionPointer* expression) {
      if ((*expression)->IsVolatile()) uses_.RequireDetail("calls a volatile function for each row");
    });
    may_count_ &= !operation.HasProjectionMap();
    switch (operation.type) {
      case LOGICAL_PROJECTION:
        for (size_t i = 0; i < operation.expressions.size(); ++i) {
          const duckdb::TableIndex table = operation.Cast<duckdb::LogicalProjection>().table_index;
          definitions_[{table, duckdb::ProjectionIndex(i)}] = operation.expressions[i].get();
        }
        return true;
      case LOGICAL_FILTER:
        for (const ExpressionPointer& predicate : operation.expressions) UseConjuncts(*Translate(*predicate));
        return true;
      case LOGICAL_AGGREGATE_AND_GROUP_BY:
        UseAggregate(operation.Cast<duckdb::LogicalAggregate>());
        return false;
      case LOGICAL_DISTINCT:
        UseExpressions(operation);
        if (operation.Cast<duckdb::LogicalDistinct>().distinct_type != duckdb::DistinctType::DISTINCT)
          return Restrict();
        UseOutputs(child);
        return false;
      case LOGICAL_COMPARISON_JOIN:
      case LOGICAL_ANY_JOIN:
      case LOGICAL_DELIM_JOIN:
        UseExpressions(operation);
        return PassJoin(operation.Cast<duckdb::LogicalJoin>().join_type, &child == operation.children[0].get());
      case LOGICAL_CROSS_PRODUCT:
      case LOGICAL_ORDER_BY:
        UseExpressions(operation);
        return true;
      case LOGICAL_LIMIT:
      case LOGICAL_SAMPLE:
      case LOGICAL_WINDOW:
      case LOGICAL_UNNEST:
      case LOGICAL_ASOF_JOIN:
      case LOGICAL_POSITIONAL_JOIN:
        UseExpressions(operation);
        return Restrict();
      default:
        if (operation.type == LOGICAL_MATERIALIZED_CTE && &child == operation.children[1].get()) {
          is_chain_ = false;
          return true;
        }
        UseRows(child);
        return false;
    }
  }

  bool PassJoin(JoinType type, bool is_left) {
    const bool only_tests = type == JoinType::SEMI || type == JoinType::ANTI || type == JoinType::MARK;
    if (only_tests && !is_left) return false;
    if (type == JoinType::INNER || only_tests || type == (is_left ? JoinType::LEFT : JoinType::RIGHT) ||
        (type == JoinType::SINGLE && is_left)) {
      return true;
    }
    if (type != JoinType::LEFT && type != JoinType::RIGHT && type != JoinType::OUTER) return Restrict();
    // Rows that found no match come too.
    may_count_ = is_filterable_ = false;
    return true;
  }

  // For an operator whose result for one row depends on the others.
  bool Restrict() {
    uses_.RequireDetail("takes rows one by one");
    is_filterable_ = false;
    return true;
  }

  void UseAggregate(duckdb::LogicalAggregate& aggregate) {
    for (const ExpressionPointer& group : aggregate.groups) uses_.Use(*mention_.groups.emplace_back(Translate(*group)));
    mention_.is_separable = is_chain_ && aggregate.grouping_functions.empty() && HasOneGroupingSet(aggregate);
    for (const ExpressionPointer& expression : aggregate.expressions) {
      const Mention::Call& call = mention_.calls.emplace_back(uses_.UseCall(Translate(*expression), may_count_));
      const auto& bound = expression->Cast<duckdb::BoundAggregateExpression>();
      const bool is_extreme = (bound.Function().GetName() == "min" || bound.Function().GetName() == "max") &&
                              bound.GetChildren().size() == 1 &&
                              bound.GetReturnType() == bound.GetChildren()[0]->GetReturnType();
      mention_.is_separable &= call.metric || is_extreme;
    }
  }

  void UseConjuncts(const Expression& predicate) {
    if (predicate.GetExpressionType() == duckdb::ExpressionType::CONJUNCTION_AND) {
      for (const ExpressionPointer& part : ArgumentsOf(predicate)) UseConjuncts(*part);
      return;
    }
    uses_.Use(predicate, is_filterable_);
    mention_.conjuncts.push_back(predicate.Copy());
  }

  void UseExpressions(LogicalOperator& operation) {
    is_chain_ = false;
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(
        operation, [&](ExpressionPointer* expression) { uses_.Use(*Translate(**expression)); });
  }

  void UseOutputs(LogicalOperator& operation) {
    operation.ResolveOperatorTypes();
    for (size_t i = 0; const duckdb::ColumnBinding binding : operation.GetColumnBindings()) {
      uses_.Use(*Translate(duckdb::BoundColumnRefExpression(operation.types.at(i++), binding)));
    }
  }

  void UseRows(LogicalOperator& operation) {
    UseOutputs(operation);
    Restrict();
  }

  ExpressionPointer Translate(const Expression& expression) {
    ExpressionPointer result = expression.Copy();
    Substitute(result);
    return result;
  }

  void Substitute(ExpressionPointer& expression) {
    if (++parts_ > kMostExpressionParts) {
      throw Error(sqlstate::kLimitExceeded, "the expressions over virtual table \"{}\" are too large",
                  mention_.demand.definition->name);
    }
    if (expression->GetExpressionClass() != duckdb::ExpressionClass::BOUND_COLUMN_REF) {
      return duckdb::ExpressionIterator::EnumerateChildren(*expression,
                                                           [&](ExpressionPointer& child) { Substitute(child); });
    }
    const duckdb::ColumnBinding binding = expression->Cast<duckdb::BoundColumnRefExpression>().Binding();
    if (const auto column = columns_.find(binding); column != columns_.end()) {
      expression = served::Reference(column->second, expression->GetReturnType());
    } else if (const auto definition = definitions_.find(binding); definition != definitions_.end()) {
      expression = definition->second->Copy();
      Substitute(expression);
    }
  }

  Mention& mention_;
  ColumnUses uses_;
  duckdb::column_binding_map_t<size_t> columns_;
  duckdb::column_binding_map_t<const Expression*> definitions_;
  size_t parts_ = 0;
  // So far: whether there are only projections and filters, whether a filter would hold of the placeholder's own rows,
  // and whether the COUNT metric could be handed up, and would count the rows.
  bool is_chain_ = true;
  bool is_filterable_ = true;
  bool may_count_ = true;
};

}  // namespace

bool MentionsVirtualTable(const LogicalOperator& plan) {
  return DefinitionAt(plan) != nullptr ||
         std::ranges::any_of(plan.children, [](const auto& child) { return MentionsVirtualTable(*child); });
}

std::optional<Mention> FindMention(duckdb::ClientContext& context, OperatorPointer& plan) {
  std::vector<OperatorPointer*> path;
  if (!FindPath(plan, path)) return std::nullopt;
  Mention mention{.demand = {.definition = DefinitionAt(**path[0])}};
  Follower(context, mention).Follow(path);
  return mention;
}

}  // namespace fulmar::sql::virtual_tables
