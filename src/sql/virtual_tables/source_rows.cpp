#include "sql/virtual_tables/source_rows.h"

#include <duckdb/function/cast/cast_function_set.hpp>
#include <duckdb/parser/expression/list.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/tableref/list.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <set>

#include "sql/catalog/attach.h"
#include "sql/catalog/columns.h"
#include "sql/errors.h"

namespace fulmar::sql::virtual_tables {
namespace {

using duckdb::Identifier;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::make_uniq;
using Tree = duckdb::unique_ptr<duckdb::ParsedExpression>;
using Select = duckdb::unique_ptr<duckdb::SelectNode>;

template <typename... Arguments>
[[noreturn]] void Refuse(const Definition& definition, const Member& member, fmt::format_string<Arguments...> format,
                         Arguments&&... arguments) {
  throw Error(sqlstate::kBadDefinition, R"(virtual table "{}" can't use table "{}": {})", definition.name, member.name,
              fmt::format(format, std::forward<Arguments>(arguments)...));
}

// Whether a cast changes no value, though it may find one too large. Summaries often have wider types than their rows.
bool Fits(duckdb::ClientContext& context, const LogicalType& own, const LogicalType& declared) {
  const auto scale_of = [](const LogicalType& type) {
    return type.id() == LogicalTypeId::DECIMAL ? duckdb::DecimalType::GetScale(type) : 0;
  };
  if (own.IsNumeric() && !own.IsFloating() && declared.IsNumeric() && !declared.IsFloating()) {
    return scale_of(own) <= scale_of(declared);
  }
  return duckdb::CastFunctionSet::ImplicitCastCost(context, own, declared) >= 0;
}

Tree Named(Tree value, const std::string& alias) {
  value->SetAlias(Identifier(alias));
  return value;
}

// Within the query, values go by the names of the virtual table's columns, and key columns by these.
std::string KeyName(const Definition& definition, size_t join, size_t part) {
  std::string name = fmt::format("key {} {}", join, part);
  while (definition.FindColumn(name)) name += '_';
  return name;
}

Tree Reference(const std::string& name) { return make_uniq<duckdb::ColumnRefExpression>(Identifier(name)); }

Select SelectFrom(const Definition& definition, const Member& member, const std::vector<size_t>& columns) {
  auto table = make_uniq<duckdb::BaseTableRef>();
  table->SetQualifiedName(Identifier(kDatabaseName), Identifier(member.schema), Identifier(member.name));
  auto select = make_uniq<duckdb::SelectNode>();
  select->from_table = std::move(table);
  for (const size_t column : columns) {
    select->select_list.push_back(Named(member.values[column]->Copy(), definition.columns[column].name));
  }
  if (columns.empty()) select->select_list.push_back(duckdb::ConstantExpression::Null());
  return select;
}

duckdb::unique_ptr<duckdb::TableRef> AsTable(Select select) {
  auto statement = make_uniq<duckdb::SelectStatement>();
  statement->node = std::move(select);
  return make_uniq<duckdb::SubqueryRef>(std::move(statement));
}

duckdb::BoundStatement BindMember(duckdb::Binder& parent, const Definition& definition, const Member& member,
                                  Select select) {
  try {
    duckdb::QueryNode& node = *select;
    return duckdb::Binder::CreateBinder(parent.context, &parent, duckdb::BinderType::VIEW_BINDER)->Bind(node);
  } catch (const duckdb::BinderException& exception) {
    Refuse(definition, member, "{}", FromDuckDb(duckdb::ErrorData(exception)).what());
  }
}

void CheckType(duckdb::ClientContext& context, const Definition& definition, const Member& member, size_t column,
               const LogicalType& own) {
  const VirtualColumn& declared = definition.columns[column];
  const bool is_constant = member.values[column]->GetExpressionClass() == duckdb::ExpressionClass::CONSTANT;
  if (is_constant || column == definition.time_column || Fits(context, own, declared.type)) return;
  Refuse(definition, member, "it has {} as {}, which does not fit {}", declared.Describe(), own.ToString(),
         declared.type.ToString());
}

// The table that supplies a column to a source.
const Member* OwnerOf(const Definition& definition, const Member& source, size_t column) {
  if (source.Has(column)) return &source;
  return &*std::ranges::find_if(definition.joins, [&](const Member& join) { return join.Has(column); });
}

Select SelectWithJoins(const catalog::Snapshot& snapshot, const Definition& definition, const Member& source,
                       const std::vector<size_t>& columns, const std::vector<size_t>& joins) {
  std::set<size_t> read(columns.begin(), columns.end());
  for (const size_t join : joins) {
    read.insert(definition.joins[join].key_dimensions.begin(), definition.joins[join].key_dimensions.end());
  }
  const auto select_from = [&](const Member& member) {
    std::vector<size_t> own;
    std::ranges::copy_if(read, std::back_inserter(own),
                         [&](size_t column) { return OwnerOf(definition, source, column) == &member; });
    return SelectFrom(definition, member, own);
  };
  auto select = make_uniq<duckdb::SelectNode>();
  select->from_table = AsTable(select_from(source));
  for (const size_t number : joins) {
    const Member& member = definition.joins[number];
    CheckJoinKey(definition, member, definition.TableOf(member, snapshot)->Definition());
    Select right = select_from(member);
    auto join = make_uniq<duckdb::JoinRef>();
    for (size_t part = 0; part < member.key_columns.size(); ++part) {
      const std::string key = KeyName(definition, number, part);
      right->select_list.push_back(Named(Reference(member.key_columns[part]), key));
      const VirtualColumn& dimension = definition.columns[member.key_dimensions[part]];
      Tree equal = make_uniq<duckdb::ComparisonExpression>(
          duckdb::ExpressionType::COMPARE_EQUAL,
          make_uniq<duckdb::CastExpression>(dimension.type, Reference(dimension.name)), Reference(key));
      join->condition = part == 0
                            ? std::move(equal)
                            : make_uniq<duckdb::ConjunctionExpression>(duckdb::ExpressionType::CONJUNCTION_AND,
                                                                       std::move(join->condition), std::move(equal));
    }
    join->type = duckdb::JoinType::LEFT;
    join->left = std::move(select->from_table);
    join->right = AsTable(std::move(right));
    select->from_table = std::move(join);
  }
  for (const size_t column : columns) select->select_list.push_back(Reference(definition.columns[column].name));
  return select;
}

}  // namespace

SourceRows BindSource(duckdb::Binder& parent, const catalog::Snapshot& snapshot, const Definition& definition,
                      const Member& source, const std::vector<size_t>& columns) {
  const std::vector<size_t> joins = JoinPath(definition, source, columns).joins;
  duckdb::BoundStatement bound =
      BindMember(parent, definition, source,
                 joins.empty() ? SelectFrom(definition, source, columns)
                               : SelectWithJoins(snapshot, definition, source, columns, joins));
  SourceRows rows{.plan = std::move(bound.plan)};
  const auto bindings = rows.plan->GetColumnBindings();
  for (size_t i = 0; i < columns.size(); ++i) {
    CheckType(parent.context, definition, *OwnerOf(definition, source, columns[i]), columns[i], bound.types[i]);
    rows.columns[columns[i]] = make_uniq<duckdb::BoundColumnRefExpression>(
        Identifier(definition.columns[columns[i]].name), bound.types[i], bindings[i]);
  }
  return rows;
}

void CheckMember(duckdb::Binder& parent, const Definition& definition, const Member& member) {
  for (size_t column = 0; column < definition.columns.size(); ++column) {
    if (!member.Has(column)) continue;
    const duckdb::BoundStatement bound =
        BindMember(parent, definition, member, SelectFrom(definition, member, {column}));
    const duckdb::LogicalOperator& plan = *bound.plan;
    if (plan.type != duckdb::LogicalOperatorType::LOGICAL_PROJECTION || plan.expressions.size() != 1 ||
        plan.children[0]->type != duckdb::LogicalOperatorType::LOGICAL_GET || !plan.expressions[0]->IsConsistent() ||
        member.values[column]->HasSubquery()) {
      Refuse(definition, member, "{} must come from one row, and always be the same for that row",
             definition.columns[column].Describe());
    }
    CheckType(parent.context, definition, member, column, bound.types[0]);
  }
}

void CheckJoinKey(const Definition& definition, const Member& join, const catalog::TableDefinition& table) {
  const auto is_joined = [&](const std::string& key) {
    return std::ranges::any_of(join.key_columns, [&](const std::string& column) { return Identifier(column) == key; });
  };
  if (table.primary_key.empty() || !std::ranges::all_of(ColumnNames(table, table.primary_key), is_joined)) {
    Refuse(definition, join, "it must be joined on its whole primary key, so that no row is counted twice");
  }
}

const catalog::ColumnDefinition& TimeColumnOf(const Definition& definition, const Member& source,
                                              const catalog::TableDefinition& table) {
  const VirtualColumn& time = definition.columns[definition.time_column.value()];
  const catalog::ColumnDefinition* column = source.PlainColumn(*definition.time_column, table);
  if (column == nullptr) Refuse(definition, source, "it has no column for {}, which is the time", time.Describe());
  // Between TIMESTAMPTZ and the others, the session's time zone would decide which period a row is in.
  const LogicalTypeId own = RestoreColumn(*column).Type().id();
  const bool is_zoned = time.type.id() == LogicalTypeId::TIMESTAMP_TZ;
  if (is_zoned ? own != LogicalTypeId::TIMESTAMP_TZ : own != LogicalTypeId::DATE && own != LogicalTypeId::TIMESTAMP) {
    Refuse(definition, source, "its column \"{}\" is {}, and {} needs {}", column->name, column->sql_type,
           time.Describe(), is_zoned ? "a TIMESTAMPTZ" : "a DATE or a TIMESTAMP");
  }
  return *column;
}

}  // namespace fulmar::sql::virtual_tables
