// The part of statements.h that turns a CREATE VIRTUAL TABLE into a Definition.

#include <duckdb/parser/expression/list.hpp>
#include <duckdb/planner/binder.hpp>

#include "sql/catalog/columns.h"
#include "sql/catalog/table_access.h"
#include "sql/rules/rule_time.h"
#include "sql/virtual_tables/source_rows.h"
#include "sql/virtual_tables/statements.h"
#include "sql/virtual_tables/time_use.h"

namespace fulmar::sql::virtual_tables {
namespace {

using Create = CreateVirtualTable;
using duckdb::LogicalTypeId;

template <typename... Arguments>
[[noreturn]] void Refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(sqlstate::kBadDefinition, format, std::forward<Arguments>(arguments)...);
}

std::optional<std::string> TakeOption(Create::Options& options, const std::string& name) {
  const auto option = options.extract(name);
  return option ? std::optional(option.mapped()) : std::nullopt;
}

bool TakeFlag(Create::Options& options, const std::string& name) {
  duckdb::Value value(TakeOption(options, name).value_or("false"));
  std::string ignored;
  if (const auto flag = value.DefaultTryCastAs(duckdb::LogicalType::BOOLEAN, &ignored)) return flag->GetValue<bool>();
  throw Error(sqlstate::kBadParameter, "{} takes true or false, not '{}'", name, value.ToString());
}

duckdb::interval_t ParseWidth(const std::string& text, std::string_view option) {
  const duckdb::interval_t width = ParseInterval(text, option);
  if (IsBucketWidth(width)) return width;
  throw Error(sqlstate::kBadParameter, "{} takes whole seconds or whole months, up to 10 years, not '{}'", option,
              text);
}

void RequireNoMore(const Create::Options& options, std::string_view known) {
  if (options.empty()) return;
  throw Error(sqlstate::kBadParameter, "there is no option \"{}\" here; the options are {}", options.begin()->first,
              known);
}

class Definer {
 public:
  Definer(duckdb::ClientContext& context, const Create& create)
      : context_(context), binder_(duckdb::Binder::CreateBinder(context)), create_(create) {}

  Definition Define() && {
    if (create_.columns.size() > kMostColumns || create_.sources.size() + create_.joins.size() > kMostTables) {
      throw Error(sqlstate::kLimitExceeded, "a virtual table can have at most {} dimensions and metrics, and {} tables",
                  kMostColumns, kMostTables);
    }
    definition_.name = create_.name.Name().GetIdentifierName();
    for (const Create::Column& column : create_.columns) AddColumn(column);
    SetTime(create_.options);
    for (const Create::Table& source : create_.sources) AddSource(source);
    for (const Create::Table& join : create_.joins) AddJoin(join);
    for (size_t column = 0; column < definition_.columns.size(); ++column) {
      if (!IsSupplied(column)) Refuse("none of the tables has {}", definition_.columns[column].Describe());
    }
    return std::move(definition_);
  }

 private:
  void AddColumn(const Create::Column& declared) {
    if (definition_.FindColumn(declared.name)) {
      throw Error(sqlstate::kDuplicateColumn, "\"{}\" is declared twice", declared.name);
    }
    VirtualColumn column{declared.name, duckdb::TransformStringToLogicalType(declared.type, context_), declared.role};
    if (column.role == Role::kCount && definition_.CountMetric()) Refuse("only one metric can be a COUNT");
    if ((column.role == Role::kCount && !column.type.IsIntegral()) ||
        (column.role == Role::kSum && !column.type.IsNumeric())) {
      Refuse("{} is added up, so it can't be {}", column.Describe(), column.type.ToString());
    }
    definition_.columns.push_back(std::move(column));
  }

  void SetTime(Create::Options options) {
    const auto name = TakeOption(options, "time_column");
    const auto period = TakeOption(options, "period");
    RequireNoMore(options, "time_column and period");
    if (!name && period) Refuse("period needs the option time_column");
    if (!name) return;
    definition_.time_column = Dimension(*name);
    definition_.period = period ? ParseWidth(*period, "period") : kOneDay;
    const VirtualColumn& time = definition_.columns[*definition_.time_column];
    const LogicalTypeId type = time.type.id();
    if (type != LogicalTypeId::DATE && type != LogicalTypeId::TIMESTAMP && type != LogicalTypeId::TIMESTAMP_TZ) {
      Refuse("time_column must be a DATE, a TIMESTAMP or a TIMESTAMPTZ, and \"{}\" is {}", time.name,
             time.type.ToString());
    }
    if (type == LogicalTypeId::DATE && !IsFineEnough(kOneDay, definition_.period)) {
      Refuse("the period of a DATE must be whole days");
    }
  }

  void AddSource(const Create::Table& declared) {
    const catalog::TableDefinition& table = FindTable(declared.name);
    Member source = MemberOf(declared, table);
    Create::Options options = declared.options;
    source.is_realtime = TakeFlag(options, "realtime");
    source.is_detail = TakeFlag(options, "detail");
    const auto grain = TakeOption(options, "grain");
    RequireNoMore(options, "realtime, detail and grain");
    for (const catalog::ColumnDefinition& own : table.columns) {
      const auto column = definition_.FindColumn(own.name);
      if (!column || source.Has(*column)) continue;
      source.values[*column] = duckdb::make_uniq<duckdb::ColumnRefExpression>(duckdb::Identifier(own.name));
    }
    if (const auto count = definition_.CountMetric(); count && source.is_detail) {
      source.values[*count] = duckdb::ConstantExpression::Integer(1);
    }
    if (definition_.time_column) {
      SetGrain(source, table, grain);
    } else if (grain || source.is_realtime) {
      Refuse("{} needs the virtual table's option time_column", grain ? "grain" : "realtime");
    }
    CheckMember(*binder_, definition_, source);
    definition_.sources.push_back(std::move(source));
  }

  void SetGrain(Member& source, const catalog::TableDefinition& table, const std::optional<std::string>& grain) {
    // Whoever reads the column casts it to the dimension's type.
    auto& time = source.values[*definition_.time_column];
    if (time && time->GetExpressionClass() == duckdb::ExpressionClass::CAST) {
      auto& cast = time->Cast<duckdb::CastExpression>();
      if (binder_->BindLogicalType(cast.TargetType()) == definition_.columns[*definition_.time_column].type) {
        time = cast.Child().Copy();
      }
    }
    const bool is_date = RestoreColumn(TimeColumnOf(definition_, source, table)).Type().id() == LogicalTypeId::DATE;
    if (is_date) source.grain = kOneDay;
    if (grain) source.grain = ParseWidth(*grain, "grain");
    if (is_date && !IsFineEnough(kOneDay, source.grain)) Refuse("the grain of a DATE must be whole days");
    if (!IsFineEnough(source.grain, definition_.period)) {
      Refuse("table \"{}\" has a grain of {}, so the period must be a multiple of that, and not {}", source.name,
             duckdb::Interval::ToString(source.grain), duckdb::Interval::ToString(definition_.period));
    }
  }

  void AddJoin(const Create::Table& declared) {
    const catalog::TableDefinition& table = FindTable(declared.name);
    Member join = MemberOf(declared, table);
    const auto is_key = [&](const duckdb::QualifiedName& side) {
      return std::ranges::any_of(ColumnNames(table, table.primary_key),
                                 [&](const std::string& key) { return side.Name() == key; });
    };
    for (auto [dimension, key] : declared.equalities) {
      if (dimension.Schema() == table.name || (is_key(dimension) && !is_key(key))) std::swap(dimension, key);
      join.key_dimensions.push_back(Dimension(dimension.Name().GetIdentifierName()));
      join.key_columns.push_back(key.Name().GetIdentifierName());
      if (!is_key(key) || !IsSupplied(join.key_dimensions.back())) {
        Refuse("table \"{}\" must be joined by its primary key, to dimensions of the tables before it", table.name);
      }
    }
    CheckJoinKey(definition_, join, table);
    const Member& added = definition_.joins.emplace_back(std::move(join));
    for (size_t column = 0; column < definition_.columns.size(); ++column) {
      const auto uses = [&](const Member& other) {
        return (&other != &added && other.Has(column)) || std::ranges::count(other.key_dimensions, column) > 0;
      };
      if (added.Has(column) &&
          (definition_.columns[column].IsMetric() || std::ranges::any_of(definition_.joins, uses))) {
        Refuse("table \"{}\" can't supply {}: a JOIN adds dimensions that no JOIN up to it has named", table.name,
               definition_.columns[column].Describe());
      }
    }
    CheckMember(*binder_, definition_, added);
  }

  // With the values that are listed for it.
  Member MemberOf(const Create::Table& declared, const catalog::TableDefinition& table) const {
    Member member{.schema = table.schema, .name = table.name};
    member.values.resize(definition_.columns.size());
    for (const auto& value : declared.values) {
      const std::string name = value->GetName().GetIdentifierName();
      const auto column = definition_.FindColumn(name);
      if (!column) throw Error(sqlstate::kUndefinedColumn, "there is no dimension or metric \"{}\"", name);
      if (member.Has(*column)) Refuse(R"(table "{}" supplies "{}" twice)", table.name, name);
      member.values[*column] = value->Copy();
    }
    return member;
  }

  const catalog::TableDefinition& FindTable(const duckdb::QualifiedName& name) const {
    return DefinitionOf(StoredTableNamed(context_, name));
  }

  size_t Dimension(const std::string& name) const {
    const auto column = definition_.FindColumn(name);
    if (column && !definition_.columns[*column].IsMetric()) return *column;
    throw Error(sqlstate::kUndefinedColumn, "there is no dimension \"{}\"", name);
  }

  bool IsSupplied(size_t column) const {
    const auto has = [&](const Member& member) { return member.Has(column); };
    return std::ranges::any_of(definition_.sources, has) || std::ranges::any_of(definition_.joins, has);
  }

  duckdb::ClientContext& context_;
  duckdb::shared_ptr<duckdb::Binder> binder_;
  const Create& create_;
  Definition definition_;
};

}  // namespace

Definition Define(duckdb::ClientContext& context, const CreateVirtualTable& create) {
  return Definer(context, create).Define();
}

}  // namespace fulmar::sql::virtual_tables
