#include "sql/distributed/scans.h"

#include <duckdb/planner/filter/expression_filter.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>

#include "catalog/stored_tablets.h"
#include "sql/native/aggregate_lowering.h"
#include "sql/scan/pushed_filters.h"
#include "sql/types.h"

namespace fulmar::sql::distributed {
namespace {

using duckdb::ExpressionFilter;
using duckdb::LogicalOperator;
using duckdb::LogicalOperatorType;

std::optional<ScanColumn> Find(LogicalOperator& plan, const duckdb::ColumnBinding& binding) {
  switch (plan.type) {
    case LogicalOperatorType::LOGICAL_GET: {
      auto& get = plan.Cast<duckdb::LogicalGet>();
      if (get.table_index != binding.table_index) return std::nullopt;
      const ScanColumn column{&get, binding.column_index};
      const bool is_stored = !get.GetColumnIds()[column.index].IsVirtualColumn();
      return is_stored && HasOrderedKeys(column.Type()) ? std::optional(column) : std::nullopt;
    }
    case LogicalOperatorType::LOGICAL_PROJECTION:
      if (plan.Cast<duckdb::LogicalProjection>().table_index != binding.table_index) return std::nullopt;
      return ScanColumn::Behind(*plan.children[0], *plan.expressions[binding.column_index]);
    case LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY: {
      const auto& aggregate = plan.Cast<duckdb::LogicalAggregate>();
      if (aggregate.group_index != binding.table_index || !HasPlainGroups(aggregate)) return std::nullopt;
      return ScanColumn::Behind(*plan.children[0], *aggregate.groups[binding.column_index]);
    }
    case LogicalOperatorType::LOGICAL_FILTER:
    case LogicalOperatorType::LOGICAL_COMPARISON_JOIN:
    case LogicalOperatorType::LOGICAL_CROSS_PRODUCT:
      for (const auto& child : plan.children) {
        if (const std::optional<ScanColumn> found = Find(*child, binding)) return found;
      }
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

const catalog::ColumnDefinition& DefinitionOf(const ScanColumn& column) {
  return TableOf(*column.get).Definition().columns[column.get->GetColumnIds()[column.index].GetPrimaryIndex()];
}

void AddOptionalFilter(const ScanColumn& column, duckdb::unique_ptr<duckdb::Expression> predicate) {
  auto optional = duckdb::CreateOptionalFilterExpression(std::move(predicate), column.Type());
  column.get->table_filters.PushFilter(column.index, duckdb::make_uniq<ExpressionFilter>(std::move(optional)));
}

duckdb::unique_ptr<duckdb::Expression> ValueIn(const ScanColumn& column) {
  return duckdb::make_uniq<duckdb::BoundReferenceExpression>(column.Type(), 0);
}

// Uniting them one by one would take quadratic time.
format::ValueSet Union(std::span<const format::ValueSet> sets) {
  if (sets.size() <= 1) return sets.empty() ? format::ValueSet() : sets.front();
  return Union(sets.first(sets.size() / 2)).Unite(Union(sets.subspan(sets.size() / 2)));
}

}  // namespace

const catalog::TableSnapshot& TableOf(duckdb::LogicalGet& get) { return ScanPlan::Of(get)->program.Table(); }

std::vector<catalog::Condition> ConditionsOf(duckdb::ClientContext& context, duckdb::LogicalGet& get) {
  ScanPlan plan = *ScanPlan::Of(get);
  const PushedFilters filters(context, get.GetColumnIds(), &get.table_filters, plan);
  std::vector<catalog::Condition> conditions = engine::ColumnConditions(plan.program, plan.program.And(plan.filters));
  std::ranges::move(plan.conditions, std::back_inserter(conditions));
  return conditions;
}

std::optional<ScanColumn> ScanColumn::Behind(LogicalOperator& plan, const duckdb::Expression& key) {
  if (key.GetExpressionClass() != duckdb::ExpressionClass::BOUND_COLUMN_REF) return std::nullopt;
  return Find(plan, key.Cast<duckdb::BoundColumnRefExpression>().Binding());
}

bool ScanColumn::IsSorted() const {
  const std::vector<format::ColumnId>& sorted_by = TableOf(*get).Definition().sorted_by;
  return !sorted_by.empty() && sorted_by.front() == DefinitionOf(*this).id;
}

format::ValueSet ScanColumn::EveryValue() const {
  const bool is_bytes = DefinitionOf(*this).backfill.kind == format::Kind::kBytes;
  return format::ValueSet::Every(is_bytes ? format::Key(std::string()) : format::Key(0));
}

std::vector<format::ValueSet> ScanColumn::ValuesByOwner(const std::vector<cluster::Member>& servers) const {
  using format::ValueSet;
  const catalog::TableSnapshot& table = TableOf(*get);
  const cluster::Placement placement(servers);
  const std::optional<uint32_t> level = cluster::BucketLevel(table.Definition());
  const ValueSet every = EveryValue();
  std::vector<std::vector<ValueSet>> owned(servers.size());
  for (catalog::TabletPosition tablet = 0; tablet < table.StoredTabletCount(); ++tablet) {
    const catalog::Zone zone = table.Stored()->ColumnZone(tablet, DefinitionOf(*this));
    if (!zone.has_values) continue;
    owned[placement.Of(cluster::PlacementKey(table, tablet, level)).primary].push_back(
        zone.has_bounds ? ValueSet::Above(catalog::OwnedKey(zone.minimum), /*inclusive=*/true)
                              .Intersect(ValueSet::Below(catalog::OwnedKey(zone.maximum), /*inclusive=*/true))
                        : every);
  }
  std::vector<ValueSet> values;
  for (uint32_t server = 0; server < servers.size(); ++server) {
    const bool reads_buffer = level || cluster::OwnersOfBuffer(placement, table).primary == server;
    values.push_back(reads_buffer && table.BufferEnd() > table.BufferStart() ? every : Union(owned[server]));
  }
  return values;
}

void ScanColumn::WantOnly(duckdb::vector<duckdb::Value> values) const {
  if (values.empty()) return;
  AddOptionalFilter(*this, ExpressionFilter::CreateInExpression(ValueIn(*this), std::move(values)));
}

void ScanColumn::WantBetween(const duckdb::Value& least, const duckdb::Value& greatest) const {
  for (const auto& [comparison, bound] : {std::pair{duckdb::ExpressionType::COMPARE_GREATERTHANOREQUALTO, &least},
                                          {duckdb::ExpressionType::COMPARE_LESSTHANOREQUALTO, &greatest}}) {
    auto constant = duckdb::make_uniq<duckdb::BoundConstantExpression>(*bound);
    AddOptionalFilter(*this,
                      duckdb::BoundComparisonExpression::Create(comparison, ValueIn(*this), std::move(constant)));
  }
}

}  // namespace fulmar::sql::distributed
