// The arms of a route become those of a UNION ALL. Each gives NULL for the metrics that other arms give, which the
// aggregate above passes over, so stitching needs no join. Where it can, each arm aggregates its own rows first.

#include "sql/virtual_tables/rewrite.h"
#include "sql/rollups/measures.h"

#include <duckdb/optimizer/column_binding_replacer.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/operator/list.hpp>

#include "sql/scan/value_tests.h"
#include "sql/served/translator.h"
#include "sql/types.h"
#include "sql/virtual_tables/source_rows.h"

namespace fulmar::sql::virtual_tables {
namespace {

using duckdb::Expression;
using duckdb::ExpressionType;
using duckdb::LogicalType;
using duckdb::make_uniq;
using Expressions = duckdb::vector<ExpressionPointer>;

ExpressionPointer Constant(duckdb::Value value) { return make_uniq<duckdb::BoundConstantExpression>(std::move(value)); }
ExpressionPointer Null(const LogicalType& type) { return Constant(duckdb::Value(type)); }

ExpressionPointer Call(ExpressionType type, const LogicalType& result, const Expression& argument) {
  auto call = make_uniq<duckdb::BoundOperatorExpression>(type, result);
  call->GetChildrenMutable().push_back(argument.Copy());
  return call;
}

ExpressionPointer Combine(ExpressionType type, Expressions parts) {
  return parts.size() == 1 ? std::move(parts[0]) : duckdb::BoundConjunctionExpression::Create(type, std::move(parts));
}

Expressions OutputsOf(duckdb::LogicalOperator& operation) {
  operation.ResolveOperatorTypes();
  Expressions outputs;
  for (const duckdb::ColumnBinding binding : operation.GetColumnBindings()) {
    outputs.push_back(make_uniq<duckdb::BoundColumnRefExpression>(operation.types[outputs.size()], binding));
  }
  return outputs;
}

OperatorPointer Project(duckdb::TableIndex index, Expressions outputs, OperatorPointer rows) {
  auto projection = make_uniq<duckdb::LogicalProjection>(index, std::move(outputs));
  projection->AddChild(std::move(rows));
  return projection;
}

OperatorPointer Filter(Expressions conjuncts, OperatorPointer rows) {
  if (conjuncts.empty()) return rows;
  auto filter = make_uniq<duckdb::LogicalFilter>();
  filter->expressions = std::move(conjuncts);
  filter->AddChild(std::move(rows));
  return filter;
}

bool IsEverything(const format::ValueSet& moments) {
  return moments.accepts_null && moments.ranges == format::ValueSet::Every(int64_t{0}).ranges;
}

// The edges of the moments are whole values of the column.
ExpressionPointer IsAmong(const Expression& time, const format::ValueSet& moments) {
  const auto compare = [&](ExpressionType comparison, const format::Key& moment) {
    const int64_t key = TimeScale(time.GetReturnType()).KeyOf(std::get<int64_t>(moment));
    return duckdb::BoundComparisonExpression::Create(comparison, time.Copy(),
                                                     Constant(FromKey(key, time.GetReturnType())));
  };
  Expressions any;
  for (const auto& [low, high] : moments.ranges) {
    Expressions all;
    if (low != format::Key(kBeforeAllTime)) all.push_back(compare(ExpressionType::COMPARE_GREATERTHANOREQUALTO, low));
    if (high) all.push_back(compare(ExpressionType::COMPARE_LESSTHAN, *high));
    if (all.empty()) all.push_back(Call(ExpressionType::OPERATOR_IS_NOT_NULL, LogicalType::BOOLEAN, time));
    any.push_back(Combine(ExpressionType::CONJUNCTION_AND, std::move(all)));
  }
  if (moments.accepts_null) any.push_back(Call(ExpressionType::OPERATOR_IS_NULL, LogicalType::BOOLEAN, time));
  return Combine(ExpressionType::CONJUNCTION_OR, std::move(any));
}

class Rewriter {
 public:
  Rewriter(duckdb::Binder& binder, const catalog::Snapshot& snapshot, const Router& router, const Route& route,
           Mention mention)
      : binder_(binder),
        snapshot_(snapshot),
        router_(router),
        definition_(*router.Asked().definition),
        route_(route),
        mention_(std::move(mention)) {}

  void Apply(OperatorPointer& plan) {
    if (mention_.is_separable) return ReplaceAggregate(plan, AggregateArms());
    const bool counts = std::ranges::any_of(mention_.calls, &Mention::Call::counts_rows);
    ReplacePlaceholder(counts);
    if (counts) ReplaceAggregate(plan, SumCounts());
  }

 private:
  SourceRows BindArm(const Route::Arm& arm) const {
    std::vector<size_t> columns = router_.Asked().dimensions;
    for (size_t need = 0; need < router_.Needs().size(); ++need) {
      if ((arm.needs & Bit(need)) != 0) std::ranges::copy(router_.Needs()[need].metrics, std::back_inserter(columns));
    }
    const bool is_cut = definition_.time_column && !IsEverything(arm.moments);
    if (is_cut && std::ranges::count(columns, *definition_.time_column) == 0)
      columns.push_back(*definition_.time_column);
    SourceRows rows = BindSource(binder_, snapshot_, definition_, definition_.sources[arm.source], columns);
    Expressions cut;
    if (is_cut) cut.push_back(IsAmong(*rows.columns.at(*definition_.time_column), arm.moments));
    rows.plan = Filter(std::move(cut), std::move(rows.plan));
    return rows;
  }

  ExpressionPointer Cast(ExpressionPointer value, const LogicalType& type) const {
    return duckdb::BoundCastExpression::AddCastToType(binder_.context, std::move(value), type);
  }

  // One of the mention's expressions, over the rows of an arm.
  ExpressionPointer Over(const SourceRows& rows, const Expression& expression) const {
    return served::Replaced(expression, [&](size_t column, const LogicalType& type) {
      return rows.columns.contains(column) ? Cast(rows.columns.at(column)->Copy(), type) : Null(type);
    });
  }

  ExpressionPointer Aggregate(const duckdb::Identifier& name, ExpressionPointer argument,
                              ExpressionPointer filter = nullptr) const {
    return rollups::MakeCall(binder_.context, name, rollups::ListOf(std::move(argument)), std::move(filter));
  }

  OperatorPointer Group(Expressions groups, Expressions calls, OperatorPointer rows) const {
    auto aggregate = make_uniq<duckdb::LogicalAggregate>(binder_.GenerateTableIndex(), binder_.GenerateTableIndex(),
                                                         std::move(calls));
    aggregate->groups = std::move(groups);
    aggregate->AddChild(std::move(rows));
    return aggregate;
  }

  OperatorPointer Unite(duckdb::vector<OperatorPointer> arms) const {
    if (arms.size() == 1) return std::move(arms[0]);
    const size_t width = arms[0]->expressions.size();
    return make_uniq<duckdb::LogicalSetOperation>(binder_.GenerateTableIndex(), width, std::move(arms),
                                                  duckdb::LogicalOperatorType::LOGICAL_UNION, /*setop_all=*/true);
  }

  // A metric is aggregated in the type that the table has it in, which the native engine is fastest with.
  ExpressionPointer CallOver(const SourceRows& rows, const Member& source, const Mention::Call& call) const {
    const auto& bound = call.expression->Cast<duckdb::BoundAggregateExpression>();
    const bool is_bare =
        call.metric && (call.counts_rows ? !source.is_detail : served::AsRegister(*bound.GetChildren()[0]).has_value());
    if (!is_bare) return Over(rows, bound);
    const VirtualColumn& metric = definition_.columns[*call.metric];
    ExpressionPointer value = rows.columns.at(*call.metric)->Copy();
    const bool is_constant = source.values[*call.metric]->GetExpressionClass() == duckdb::ExpressionClass::CONSTANT;
    if (is_constant || !value->GetReturnType().IsNumeric()) value = Cast(std::move(value), metric.type);
    return Aggregate(metric.Function(), std::move(value), bound.GetFilter() ? Over(rows, *bound.GetFilter()) : nullptr);
  }

  // It gives the groups and then the calls, in the types that the query has for them.
  OperatorPointer AggregateArm(const Route::Arm& arm) const {
    SourceRows rows = BindArm(arm);
    Expressions conjuncts;
    Expressions groups;
    Expressions calls;
    for (const ExpressionPointer& conjunct : mention_.conjuncts) conjuncts.push_back(Over(rows, *conjunct));
    for (const ExpressionPointer& group : mention_.groups) groups.push_back(Over(rows, *group));
    const auto is_own = [&](const Mention::Call& call) { return !call.metric || rows.columns.contains(*call.metric); };
    for (const Mention::Call& call : mention_.calls) {
      if (is_own(call)) calls.push_back(CallOver(rows, definition_.sources[arm.source], call));
    }
    OperatorPointer aggregate =
        Group(std::move(groups), std::move(calls), Filter(std::move(conjuncts), std::move(rows.plan)));

    Expressions outputs = OutputsOf(*aggregate);
    for (size_t place = mention_.groups.size(); const Mention::Call& call : mention_.calls) {
      const LogicalType& type = call.expression->GetReturnType();
      if (!is_own(call)) outputs.insert(outputs.begin() + static_cast<ptrdiff_t>(place), Null(type));
      // The sums of counts are narrowed once, at the end.
      outputs[place] =
          Cast(std::move(outputs[place]), call.counts_rows && route_.arms.size() > 1 ? LogicalType::HUGEINT : type);
      ++place;
    }
    return Project(binder_.GenerateTableIndex(), std::move(outputs), std::move(aggregate));
  }

  OperatorPointer AggregateArms() const {
    duckdb::vector<OperatorPointer> arms;
    for (const Route::Arm& arm : route_.arms) arms.push_back(AggregateArm(arm));
    OperatorPointer parts = Unite(std::move(arms));
    if (route_.arms.size() == 1) return parts;
    Expressions groups = OutputsOf(*parts);
    Expressions calls;
    for (const Mention::Call& call : mention_.calls) {
      const duckdb::Identifier& own = call.expression->Cast<duckdb::BoundAggregateExpression>().Function().GetName();
      calls.push_back(
          Aggregate(call.counts_rows ? "sum" : own, std::move(groups[mention_.groups.size() + calls.size()])));
    }
    groups.resize(mention_.groups.size());
    return Group(std::move(groups), std::move(calls), std::move(parts));
  }

  // Leaves a projection with the placeholder's columns, and then the COUNT metric if that is asked for.
  void ReplacePlaceholder(bool adds_count) {
    std::vector<size_t> columns = router_.Asked().dimensions;
    std::ranges::copy(router_.Asked().metrics, std::back_inserter(columns));
    duckdb::vector<OperatorPointer> arms;
    for (const Route::Arm& arm : route_.arms) {
      SourceRows rows = BindArm(arm);
      Expressions outputs;
      for (const size_t column : columns)
        outputs.push_back(Over(rows, *served::Reference(column, definition_.columns[column].type)));
      if (outputs.empty()) outputs.push_back(Null(LogicalType::BOOLEAN));
      arms.push_back(Project(binder_.GenerateTableIndex(), std::move(outputs), std::move(rows.plan)));
    }
    OperatorPointer rows = Unite(std::move(arms));
    const Expressions united = OutputsOf(*rows);
    const auto value_of = [&](size_t column) {
      const size_t place = std::ranges::find(columns, column) - columns.begin();
      return place < columns.size() ? united[place]->Copy() : Null(definition_.columns[column].type);
    };
    const auto& get = (*mention_.path[0])->Cast<duckdb::LogicalGet>();
    Expressions outputs;
    for (const duckdb::ColumnIndex& column : get.GetColumnIds()) outputs.push_back(value_of(column.GetPrimaryIndex()));
    if (outputs.empty()) outputs.push_back(Null(LogicalType::BOOLEAN));
    if (adds_count) outputs.push_back(value_of(definition_.CountMetric().value()));
    *mention_.path[0] = Project(get.table_index, std::move(outputs), std::move(rows));
  }

  // Hands the COUNT metric up to the aggregate, and makes each count of rows a sum of it. Takes the aggregate out of
  // the plan.
  OperatorPointer SumCounts() {
    ExpressionPointer count = std::move(OutputsOf(**mention_.path[0]).back());
    for (OperatorPointer* operation : std::span(mention_.path).subspan(1)) {
      if ((*operation)->type != duckdb::LogicalOperatorType::LOGICAL_PROJECTION) continue;
      (*operation)->expressions.push_back(std::move(count));
      count = std::move(OutputsOf(**operation).back());
    }
    OperatorPointer aggregate = std::move(*mention_.path.back());
    for (size_t i = 0; i < mention_.calls.size(); ++i) {
      if (!mention_.calls[i].counts_rows) continue;
      ExpressionPointer& call = aggregate->expressions[i];
      call =
          Aggregate("sum", count->Copy(), std::move(call->Cast<duckdb::BoundAggregateExpression>().GetFilterMutable()));
    }
    return aggregate;
  }

  // `results` gives what the aggregate did, except that a count of no rows may be NULL, and of another type.
  void ReplaceAggregate(OperatorPointer& plan, OperatorPointer results) {
    Expressions outputs = OutputsOf(*results);
    for (size_t place = mention_.groups.size(); const Mention::Call& call : mention_.calls) {
      ExpressionPointer& output = outputs[place++];
      output = Cast(std::move(output), call.expression->GetReturnType());
      if (!call.counts_rows) continue;
      output = Call(ExpressionType::OPERATOR_COALESCE, LogicalType::BIGINT, *output);
      output->Cast<duckdb::BoundOperatorExpression>().GetChildrenMutable().push_back(
          Constant(duckdb::Value::BIGINT(0)));
    }
    OperatorPointer& place = *mention_.path.back();
    const auto old_bindings = (place ? *place : *results).GetColumnBindings();
    place = Project(binder_.GenerateTableIndex(), std::move(outputs), std::move(results));
    duckdb::ColumnBindingReplacer replacer;
    replacer.AddReplacements(old_bindings, place->GetColumnBindings());
    replacer.stop_operator = place.get();
    replacer.VisitOperator(*plan);
  }

  duckdb::Binder& binder_;
  const catalog::Snapshot& snapshot_;
  const Router& router_;
  const Definition& definition_;
  const Route& route_;
  Mention mention_;
};

}  // namespace

void Rewrite(duckdb::Binder& binder, const catalog::Snapshot& snapshot, const Router& router, const Route& route,
             Mention mention, OperatorPointer& plan) {
  Rewriter(binder, snapshot, router, route, std::move(mention)).Apply(plan);
}

}  // namespace fulmar::sql::virtual_tables
