#include "sql/rollups/shape.h"

#include <algorithm>
#include <duckdb/common/types/column/column_data_collection.hpp>
#include <duckdb/main/connection.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <duckdb/parser/tableref/column_data_ref.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/logical_order.hpp>

#include "sql/catalog/columns.h"
#include "sql/catalog/steady_expressions.h"
#include "sql/native/aggregate_lowering.h"
#include "sql/rollups/measures.h"
#include "sql/types.h"

namespace fulmar::sql::rollups {
namespace {

using duckdb::BoundColumnRefExpression;
using duckdb::Expression;
using duckdb::LogicalOperator;
using duckdb::LogicalOperatorType;

// Raise it whenever a part of the same query would hold other values. Parts are then built anew.
constexpr int kPartVersion = 1;

template <typename... Arguments>
[[noreturn]] void Refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(sqlstate::kBadDefinition, "a materialized view {}",
              fmt::format(format, std::forward<Arguments>(arguments)...));
}

std::string SettingOf(duckdb::ClientContext& context, const char* name) {
  duckdb::Value value;
  context.TryGetCurrentSetting(name, value);
  return value.ToString();
}

// The table may have another name by now, or be known only to the transaction that makes it.
void ReplaceTableByItsColumns(const catalog::TableDefinition& table, duckdb::SelectNode& select) {
  const duckdb::ColumnList columns = RestoreColumns(table);
  const auto& named = select.from_table->Cast<duckdb::BaseTableRef>();
  auto no_rows = duckdb::make_uniq<duckdb::ColumnDataRef>(
      duckdb::make_uniq<duckdb::ColumnDataCollection>(duckdb::Allocator::DefaultAllocator(), columns.GetColumnTypes()),
      duckdb::StringsToIdentifiers(columns.GetColumnNames()));
  no_rows->alias = named.alias.empty() ? named.Table() : named.alias;
  select.from_table = std::move(no_rows);
}

class ShapeBinder {
 public:
  ShapeBinder(duckdb::ClientContext& context, const catalog::TableDefinition& table)
      : context_(context), table_(table), shape_{.dialect = Dialect::Of(context)} {}

  Shape Bind(duckdb::SQLStatement& query) && {
    const auto binder = duckdb::Binder::CreateBinder(context_);
    const duckdb::BoundStatement bound = binder->Bind(query);
    // The binder replaces calls such as now() by their values, and then asks to be run again for each query.
    if (binder->GetStatementProperties().always_require_rebind) Refuse("can't depend on when or where it is run");
    FindAggregate(*bound.plan);
    TakeFilters(*aggregate_->children[0]);
    TakeKeys();
    TakeMeasures();
    TakeOutputs(bound);
    return std::move(shape_);
  }

 private:
  // Whatever is above it is computed when the view is queried.
  void FindAggregate(LogicalOperator& operation) {
    if (operation.type == LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY) {
      aggregate_ = &operation.Cast<duckdb::LogicalAggregate>();
      if (!HasPlainGroups(*aggregate_)) Refuse("takes one set of up to {} keys", engine::GroupTable::kMaxParts);
      return;
    }
    if (operation.children.size() != 1) Refuse("needs GROUP BY or an aggregate");
    above_.push_back(&operation);
    FindAggregate(*operation.children[0]);
  }

  void TakeFilters(LogicalOperator& operation) {
    if (operation.type == LogicalOperatorType::LOGICAL_CHUNK_GET) return;
    if (operation.type != LogicalOperatorType::LOGICAL_FILTER) Refuse("can only filter rows before it groups them");
    for (const ExpressionPointer& predicate : operation.expressions) AddConjuncts(Take(*predicate), shape_.filters);
    TakeFilters(*operation.children[0]);
  }

  void TakeKeys() {
    for (const ExpressionPointer& group : aggregate_->groups) {
      const Expression& key = *shape_.keys.emplace_back(Take(*group));
      const auto is_collated = [](const Expression& part) {
        return part.GetReturnType().id() == duckdb::LogicalTypeId::VARCHAR && !HasOrderedKeys(part.GetReturnType());
      };
      if (!HasOrderedKeys(key.GetReturnType()) || AnyPart(key, is_collated)) {
        Refuse("can't group by {}, which is nested, an interval, a time with a zone or collated text", key.ToString());
      }
      const std::optional<TimeFunction> function = TimeFunction::Of(key, shape_.dialect.IsUtc());
      shape_.buckets.push_back(function && function->gives_start ? function : std::nullopt);
      shape_.names.push_back(key.ToString());
      shape_.types.push_back(key.GetReturnType());
    }
  }

  // Counts take little room, and make every sum give a mean too.
  void TakeMeasures() {
    AddMeasure(MakeCall(context_, "count_star", {}));
    for (const ExpressionPointer& written : aggregate_->expressions) {
      const ExpressionPointer taken = Take(*written);
      const auto& call = taken->Cast<Call>();
      Expressions measures = MeasuresOf(context_, call);
      if (measures.empty() && !(IgnoresRepeats(call) && IsOfKey(call))) {
        Refuse(
            "can't hold {}: its aggregates are count, sum, avg, min, max, bool_and, bool_or, bit_and, bit_or, "
            "approx_count_distinct and approx_quantile, without DISTINCT or ORDER BY",
            call.ToString());
      }
      if (!measures.empty() && call.Function().GetName() == "sum") {
        measures.push_back(MakeCall(context_, "count", CopyAll(call.GetChildren()),
                                    call.GetFilter() ? call.GetFilter()->Copy() : nullptr));
      }
      for (ExpressionPointer& measure : measures) AddMeasure(std::move(measure));
    }
  }

  bool IsOfKey(const Call& call) const {
    return !call.GetFilter() &&
           std::ranges::any_of(shape_.keys, [&](const auto& key) { return key->Equals(*call.GetChildren()[0]); });
  }

  void AddMeasure(ExpressionPointer measure) {
    const auto& call = measure->Cast<Call>();
    const auto is_same = [&](const ExpressionPointer& other) { return IsSameMeasure(call, other->Cast<Call>()); };
    if (std::ranges::any_of(shape_.measures, is_same)) return;
    shape_.names.push_back(call.ToString());
    shape_.types.push_back(StoredType(call));
    shape_.measures.push_back(std::move(measure));
  }

  void TakeOutputs(const duckdb::BoundStatement& bound) {
    const auto bindings = bound.plan->GetColumnBindings();
    for (size_t column = 0; column < bound.names.size(); ++column) {
      const auto& [name, key] =
          shape_.outputs.emplace_back(bound.names[column].GetIdentifierName(),
                                      KeyOf(BoundColumnRefExpression(bound.types[column], bindings[column])));
      if (key) shape_.names[*key] = name;
    }
    for (const LogicalOperator* operation : above_) {
      if (operation->type != LogicalOperatorType::LOGICAL_ORDER_BY) continue;
      for (const duckdb::BoundOrderByNode& order : operation->Cast<duckdb::LogicalOrder>().orders) {
        const std::optional<uint32_t> key = KeyOf(*order.expression);
        if (!key) return;
        shape_.ordered_by.push_back(*key);
      }
    }
  }

  std::optional<uint32_t> KeyOf(const Expression& expression) const {
    if (expression.GetExpressionClass() != duckdb::ExpressionClass::BOUND_COLUMN_REF) return std::nullopt;
    const duckdb::ColumnBinding binding = expression.Cast<BoundColumnRefExpression>().Binding();
    if (binding.table_index == aggregate_->group_index) return binding.column_index.GetIndex();
    for (const LogicalOperator* operation : above_) {
      if (operation->type == LogicalOperatorType::LOGICAL_PROJECTION &&
          operation->GetTableIndex().front() == binding.table_index) {
        return KeyOf(*operation->expressions[binding.column_index.GetIndex()]);
      }
    }
    return std::nullopt;
  }

  ExpressionPointer Take(const Expression& bound) const {
    ExpressionPointer expression = bound.Copy();
    duckdb::ExpressionIterator::VisitExpressionMutable<BoundColumnRefExpression>(
        expression, [&](BoundColumnRefExpression& reference, ExpressionPointer& slot) {
          const catalog::ColumnDefinition& column = table_.columns.at(reference.Binding().column_index.GetIndex());
          slot = ColumnOf(Source::kTable, column.id, reference.GetReturnType(), column.name);
        });
    if (!IsSteady(*expression)) {
      Refuse("can't hold {}, which may give different values for the same row", expression->ToString());
    }
    Fold(context_, expression);
    return expression;
  }

  duckdb::ClientContext& context_;
  const catalog::TableDefinition& table_;
  Shape shape_;
  duckdb::LogicalAggregate* aggregate_ = nullptr;
  std::vector<const LogicalOperator*> above_;
};

}  // namespace

Dialect Dialect::Of(duckdb::ClientContext& context) {
  Dialect dialect{SettingOf(context, "TimeZone"), SettingOf(context, "Calendar")};
  if (dialect.time_zone == "Etc/UTC" || dialect.time_zone == "GMT") dialect.time_zone = "UTC";
  for (const char* name : {"default_collation", "default_null_order", "default_order", "error_on_division_by_zero",
                           "ieee_floating_point_ops", "integer_division"}) {
    dialect.other_settings += SettingOf(context, name) + ",";
  }
  return dialect;
}

duckdb::unique_ptr<duckdb::SelectStatement> ParseRollupQuery(const std::string& sql) {
  auto parser = duckdb::Parser::GetBuiltinParser();
  parser.ParseQuery(sql);
  if (parser.statements.size() != 1 || parser.statements[0]->type != duckdb::StatementType::SELECT_STATEMENT) {
    Refuse("is defined by a SELECT");
  }
  auto query = duckdb::unique_ptr_cast<duckdb::SQLStatement, duckdb::SelectStatement>(std::move(parser.statements[0]));
  if (!query->named_param_map.empty()) Refuse("can't have parameters");
  duckdb::QueryNode& node = *query->node;
  const duckdb::TableRef* from =
      node.type == duckdb::QueryNodeType::SELECT_NODE ? node.Cast<duckdb::SelectNode>().from_table.get() : nullptr;
  bool is_plain = from != nullptr && from->type == duckdb::TableReferenceType::BASE_TABLE && !from->sample &&
                  from->column_name_alias.empty() && node.cte_map.map.empty();
  if (is_plain) {
    duckdb::ParsedExpressionIterator::EnumerateQueryNodeChildren(
        node, [&](duckdb::unique_ptr<duckdb::ParsedExpression>& part) { is_plain &= !part->HasSubquery(); });
  }
  if (!is_plain) Refuse("reads one table by its name, with no join, subquery, WITH or UNION");
  return query;
}

Shape Shape::Bind(duckdb::DatabaseInstance& database, const catalog::TableDefinition& table,
                  const catalog::RollupDefinition& rollup) {
  const auto query = ParseRollupQuery(rollup.sql);
  ReplaceTableByItsColumns(table, query->node->Cast<duckdb::SelectNode>());
  const duckdb::Connection connection(database);
  duckdb::ClientContext& context = *connection.context;
  FixTimeZone(context, rollup.time_zone);
  Shape shape;
  context.RunFunctionInTransaction([&] { shape = ShapeBinder(context, table).Bind(*query); });
  std::ranges::copy_if(rollup.sorted_by, std::back_inserter(shape.sorted_by),
                       [&](uint32_t key) { return key < shape.keys.size(); });
  return shape;
}

catalog::TableDefinition Shape::Layout() const {
  catalog::TableDefinition layout{.sorted_by = {sorted_by.begin(), sorted_by.end()}};
  for (size_t position = 0; position < types.size(); ++position) {
    // A table's columns need different names, which the query's need not have.
    const bool is_repeated = FindColumn(layout, duckdb::Identifier(names[position])) != nullptr;
    const duckdb::Identifier name(is_repeated ? fmt::format("{} #{}", names[position], position) : names[position]);
    AppendColumn(layout, duckdb::ColumnDefinition(name, types[position]), duckdb::Value(types[position]));
  }
  return layout;
}

ExpressionPointer Shape::Column(size_t position) const {
  return ColumnOf(Source::kRollup, position, types[position], names[position]);
}

std::string Shape::Signature() const {
  std::string signature = fmt::format("{} {} {} {}", kPartVersion, duckdb::DuckDB::LibraryVersion(), dialect.time_zone,
                                      dialect.other_settings);
  for (const Expressions* expressions : {&filters, &keys, &measures}) {
    for (const ExpressionPointer& expression : *expressions) {
      signature += "\n" + expression->ToString();
      for (const duckdb::ColumnBinding column : ColumnsOf(*expression)) {
        signature += fmt::format(" #{}", column.column_index.GetIndex());
      }
    }
    signature += ';';
  }
  for (const duckdb::LogicalType& type : types) signature += "\n" + type.ToString();
  return signature;
}

}  // namespace fulmar::sql::rollups
