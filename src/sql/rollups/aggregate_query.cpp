#include "sql/rollups/aggregate_query.h"

#include <algorithm>
#include <duckdb/planner/column_binding_map.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/operator/logical_join.hpp>

#include "sql/rollups/time_grain.h"
#include "sql/scan/scan_plan.h"
#include "sql/scan/value_tests.h"

namespace fulmar::sql::rollups {
namespace {

using duckdb::Expression;
using duckdb::ExpressionClass;
using duckdb::LogicalOperator;
using duckdb::LogicalOperatorType;

// Nested queries can double an expression's size at each level.
constexpr size_t kMostNodes = 20'000;

bool LeadsOn(const LogicalOperator& operation, size_t child) {
  using enum duckdb::JoinType;
  if (operation.HasProjectionMap()) return false;
  switch (operation.type) {
    case LogicalOperatorType::LOGICAL_PROJECTION:
    case LogicalOperatorType::LOGICAL_FILTER:
    case LogicalOperatorType::LOGICAL_CROSS_PRODUCT:
      return true;
    case LogicalOperatorType::LOGICAL_COMPARISON_JOIN:
    case LogicalOperatorType::LOGICAL_ANY_JOIN: {
      const duckdb::JoinType type = operation.Cast<duckdb::LogicalJoin>().join_type;
      if (child == 1) return type == INNER || type == RIGHT;
      return type == INNER || type == LEFT || type == SEMI || type == ANTI || type == MARK || type == SINGLE;
    }
    default:
      return false;
  }
}

void FindPaths(OperatorPointer& operation, Path& path, std::vector<Path>& found) {
  path.push_back(&operation);
  const ScanPlan* scan = ScanPlan::Of(*operation);
  if (scan != nullptr && !scan->rollup && !scan->program.Table().Definition().rollups.empty()) found.push_back(path);
  for (size_t child = 0; child < operation->children.size(); ++child) {
    if (LeadsOn(*operation, child)) FindPaths(operation->children[child], path, found);
  }
  path.pop_back();
}

// Whether some rows may make it raise an error. DuckDB also says so of calls that fail only at the ends of time.
bool MayFail(const Expression& predicate) {
  return AnyPart(predicate, [](const Expression& part) {
    if (part.GetExpressionClass() != ExpressionClass::BOUND_FUNCTION || ColumnsOf(part).empty()) return false;
    const bool is_about_time = TimeFunction::Of(part, /*is_utc=*/true) ||
                               (duckdb::BoundCastExpression::IsCast(part) && part.GetReturnType().IsTemporal() &&
                                ArgumentsOf(part)[0]->GetReturnType().IsTemporal());
    return !is_about_time && part.Cast<duckdb::BoundFunctionExpression>().Function().GetErrorMode() ==
                                 duckdb::FunctionErrors::CAN_THROW_RUNTIME_ERROR;
  });
}

// Goes up a path, from the scan.
class Flattener {
 public:
  Flattener(duckdb::ClientContext& context, const Path& path)
      : context_(context), get_((*path.back())->Cast<duckdb::LogicalGet>()) {
    query_.kept.resize(path.size() - 1);
    for (size_t step = path.size() - 1; step-- > 0;) Add(**path[step], query_.kept[step]);
  }

  AggregateQuery Finish(const duckdb::LogicalAggregate& aggregate) && {
    for (const ExpressionPointer& group : aggregate.groups) query_.groups.push_back(Take(*group));
    for (const ExpressionPointer& call : aggregate.expressions) query_.calls.push_back(Take(*call));
    return std::move(query_);
  }

 private:
  void Add(LogicalOperator& operation, Expressions& kept) {
    if (operation.type == LogicalOperatorType::LOGICAL_PROJECTION) {
      const auto bindings = operation.GetColumnBindings();
      for (size_t column = 0; column < bindings.size(); ++column) {
        // Even one that nothing uses may be there for its effect.
        RequireStable(*operation.expressions[column]);
        definitions_[bindings[column]] = operation.expressions[column].get();
      }
      is_shielded_ = query_.has_join || !query_.filters.empty();
    } else if (operation.type == LogicalOperatorType::LOGICAL_FILTER) {
      Expressions conjuncts;
      for (const ExpressionPointer& predicate : operation.expressions) AddConjuncts(Take(*predicate), conjuncts);
      for (ExpressionPointer& conjunct : conjuncts) AddConjunct(std::move(conjunct), kept);
    } else {
      query_.has_join = true;
      duckdb::LogicalOperatorVisitor::EnumerateExpressions(
          operation, [&](ExpressionPointer* expression) { kept.push_back(Take(**expression)); });
    }
  }

  void AddConjunct(ExpressionPointer conjunct, Expressions& kept) {
    if (is_shielded_ && MayFail(*conjunct)) {
      throw Mismatch("{} might fail on rows that a subquery leaves out", conjunct->ToString());
    }
    (ReadsOnly(Source::kTable, *conjunct) ? query_.filters : kept).push_back(std::move(conjunct));
  }

  static void RequireStable(const Expression& expression) {
    if (expression.IsVolatile()) throw Mismatch("{} is volatile", expression.ToString());
  }

  ExpressionPointer Take(const Expression& bound) {
    RequireStable(bound);
    ExpressionPointer expression = bound.Copy();
    Substitute(expression);
    Fold(context_, expression);
    return expression;
  }

  void Substitute(ExpressionPointer& expression) {
    if (++nodes_ > kMostNodes) throw Mismatch("the query is too large");
    if (expression->GetExpressionClass() == ExpressionClass::BOUND_SUBQUERY) throw Mismatch("it has a subquery");
    if (expression->GetExpressionClass() != ExpressionClass::BOUND_COLUMN_REF) {
      return duckdb::ExpressionIterator::EnumerateChildren(*expression,
                                                           [&](ExpressionPointer& child) { Substitute(child); });
    }
    const duckdb::ColumnBinding binding = expression->Cast<duckdb::BoundColumnRefExpression>().Binding();
    if (const auto found = definitions_.find(binding); found != definitions_.end()) {
      expression = found->second->Copy();
      Substitute(expression);
    } else if (binding.table_index == get_.table_index) {
      const size_t position = get_.GetColumnIndex(binding).GetPrimaryIndex();
      if (duckdb::IsVirtualColumn(position)) throw Mismatch("the query reads rowid");
      const catalog::ColumnDefinition& column = ScanPlan::Of(get_)->program.Table().Definition().columns[position];
      expression = ColumnOf(Source::kTable, column.id, expression->GetReturnType(), column.name);
    }
  }

  duckdb::ClientContext& context_;
  duckdb::LogicalGet& get_;
  AggregateQuery query_;
  duckdb::column_binding_map_t<const Expression*> definitions_;
  // DuckDB moves no predicate that may fail below a projection, so rows that were dropped there never meet it.
  bool is_shielded_ = false;
  size_t nodes_ = 0;
};

}  // namespace

std::vector<Path> PathsToRollups(duckdb::LogicalAggregate& aggregate) {
  Path path;
  std::vector<Path> found;
  FindPaths(aggregate.children[0], path, found);
  return found;
}

const ScanPlan& ScanAtEnd(const Path& path) { return *ScanPlan::Of(**path.back()); }

AggregateQuery AggregateQuery::Of(duckdb::ClientContext& context, const duckdb::LogicalAggregate& aggregate,
                                  const Path& path) {
  return Flattener(context, path).Finish(aggregate);
}

}  // namespace fulmar::sql::rollups
