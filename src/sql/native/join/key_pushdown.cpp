#include "sql/native/join/key_pushdown.h"

#include <duckdb/execution/operator/filter/physical_filter.hpp>
#include <duckdb/execution/operator/projection/physical_projection.hpp>
#include <duckdb/execution/operator/scan/physical_table_scan.hpp>
#include <duckdb/planner/expression/list.hpp>

#include "sql/native/aggregate_function.h"
#include "sql/native/scanned_column.h"

namespace fulmar::sql {
namespace {

using duckdb::Expression;
using duckdb::JoinType;
using duckdb::PhysicalOperator;
using duckdb::PhysicalOperatorType;

bool CanFail(const Expression& expression) { return expression.CanThrow() || expression.IsVolatile(); }

bool CanFail(const duckdb::PhysicalHashJoin& join) {
  return (join.predicate && CanFail(*join.predicate)) ||
         std::ranges::any_of(join.conditions, [](const auto& condition) {
           return CanFail(condition.GetLHS()) || CanFail(condition.GetRHS());
         });
}

// Whether it gives a row of the other side in which that has no match on this one.
bool NoticesAbsence(JoinType type, bool of_build) {
  return type == JoinType::OUTER || (of_build ? type == JoinType::LEFT || type == JoinType::ANTI
                                              : type == JoinType::RIGHT || type == JoinType::RIGHT_ANTI);
}

// What is promised on the way down is that rows in which a column is NULL, or is none of the keys, may be dropped. An
// outer or anti join may then give rows that it would not have. Those are of the same kind, and come to nothing in the
// end, so that is allowed unless an expression on their way up could fail on them.
class Pushdown {
 public:
  Pushdown(NativeJoin& join, JoinPlan::Key& key) : join_(join), key_(key) {}

  void Into(PhysicalOperator& operation, const Expression& value, bool can_fail) {
    if (const auto column = InputColumnOf(value)) Into(operation, *column, can_fail);
  }

 private:
  void Into(PhysicalOperator& operation, size_t column, bool can_fail) {
    if (!visited_.emplace(&operation, column).second) return;
    if (const duckdb::PhysicalHashJoin* join = JoinOf(operation)) {
      return IntoJoin(*join, operation, column, can_fail || CanFail(*join));
    }
    if (const Expression* key = GroupKeyOf(operation, column)) {
      key_.must_drop_alike = true;
      return Into(operation.children[0], *key, true);
    }
    switch (operation.type) {
      case PhysicalOperatorType::TABLE_SCAN:
        return IntoScan(operation.Cast<duckdb::PhysicalTableScan>(), column);
      case PhysicalOperatorType::PROJECTION: {
        const auto& outputs = operation.Cast<duckdb::PhysicalProjection>().select_list;
        for (const auto& output : outputs) can_fail |= CanFail(*output);
        return Into(operation.children[0], *outputs[column], can_fail);
      }
      case PhysicalOperatorType::FILTER:
        can_fail |= CanFail(*operation.Cast<duckdb::PhysicalFilter>().expression);
        [[fallthrough]];
      case PhysicalOperatorType::UNION:
        for (PhysicalOperator& child : operation.children) Into(child, column, can_fail);
        return;
      case PhysicalOperatorType::CTE:
        return Into(operation.children[1], column, can_fail);
      default:
        return;
    }
  }

  void IntoJoin(const duckdb::PhysicalHashJoin& join, PhysicalOperator& operation, size_t column, bool can_fail) {
    const std::optional<JoinColumn> own = JoinOutputs(join).At(column);
    if (!own || join.join_type == JoinType::SINGLE) return;
    const auto side = [&](bool is_build) -> PhysicalOperator* {
      return can_fail && NoticesAbsence(join.join_type, is_build) ? nullptr
                                                                  : &operation.children[is_build ? 1 : 0].get();
    };
    if (PhysicalOperator* child = side(own->is_build)) Into(*child, own->position, can_fail);
    PhysicalOperator* other_side = side(!own->is_build);
    // A mark depends on whether the other side has any row, or a NULL.
    if (other_side == nullptr || join.join_type == JoinType::MARK) return;
    for (const duckdb::JoinCondition& condition : join.conditions) {
      const Expression& same = own->is_build ? condition.GetRHS() : condition.GetLHS();
      const Expression& other = own->is_build ? condition.GetLHS() : condition.GetRHS();
      if (IsEquality(condition) && same.GetReturnType() == other.GetReturnType() &&
          InputColumnOf(same) == own->position) {
        Into(*other_side, other, can_fail);
      }
    }
  }

  void IntoScan(duckdb::PhysicalTableScan& scan, size_t column) {
    if (dynamic_cast<ScanPlan*>(scan.bind_data.get()) == nullptr) return;
    const std::optional<size_t> position = PositionOf(scan, column);
    if (!position) return;
    if (auto* groups = dynamic_cast<AggregateScanPlan*>(scan.bind_data.get())) {
      const LoweredAggregation& aggregation = groups->aggregation;
      if (key_.is_text || *position >= aggregation.keys.size() || aggregation.plan.unnest) return;
      const auto [factor, offset] = aggregation.keys[*position];
      key_.must_drop_alike = true;
      if (factor == 1 && offset == 0) Promise(scan, *groups, aggregation.plan.keys[*position]);
    } else if (ScanPlan* plan = PlanOf(scan); plan != nullptr && !(key_.is_text && plan->rollup)) {
      Promise(scan, *plan,
              plan->program.Column(*position, key_.is_text ? engine::Type::kText : engine::Type::kInteger));
    }
  }

  void Promise(const PhysicalOperator& scan, ScanPlan& plan, engine::NodeId value) {
    if (key_.filter == nullptr) key_.filter = std::make_shared<JoinKeys>();
    key_.filtered_rows += plan.program.Table().Rows();
    plan.joined.push_back({value, key_.filter});
    plan.description[kJoinKeysHeading].push_back(key_.build->GetName().GetIdentifierName());
    join_.Precede(scan);
  }

  NativeJoin& join_;
  JoinPlan::Key& key_;
  std::set<std::pair<const PhysicalOperator*, size_t>> visited_;
};

}  // namespace

void PushKeysDown(NativeJoin& join) {
  for (JoinPlan::Key& key : join.Plan().keys)
    Pushdown(join, key).Into(join.children[0], *key.probe, CanFail(join.Replaced()));
}

}  // namespace fulmar::sql
