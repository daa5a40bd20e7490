#include "sql/rules/table_rules.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <duckdb/common/sql_identifier.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/expression/operator_expression.hpp>
#include <duckdb/parser/parser.hpp>

#include "base/error.h"
#include "sql/catalog/columns.h"
#include "sql/catalog/partition_keys.h"
#include "sql/monitoring/series_functions.h"
#include "sql/rules/rule_time.h"

namespace fulmar::sql {
namespace {

using catalog::TableDefinition;
using duckdb::Interval;
using duckdb::StringUtil;

template <typename... Arguments>
[[noreturn]] void Refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(sqlstate::kBadDefinition, format, std::forward<Arguments>(arguments)...);
}

duckdb::unique_ptr<duckdb::ParsedExpression> ParseCondition(const std::string& text) {
  const auto refusal = [&] {
    return Error(sqlstate::kBadParameter, "keep_where takes one condition, as after WHERE, not '{}'", text);
  };
  try {
    // Alone it could be followed by an alias or a FROM clause, and in parentheses it could close them.
    auto parser = duckdb::Parser::GetBuiltinParser();
    auto items = parser.ParseExpressionList(text);
    if (items.size() != 1 || parser.ParseExpressionList("(" + text + "\n)").size() != 1) throw refusal();
    return std::move(items.front());
  } catch (const duckdb::ParserException&) {
    // Its message would be about the SELECT that the parser puts around the text.
    throw refusal();
  }
}

class RuleBinder {
 public:
  RuleBinder(duckdb::DatabaseInstance& database, TableDefinition table)
      : database_(database), table_(std::move(table)) {
    rules_.types = RestoreColumns(table_).GetColumnTypes();
  }

  TableRules Bind() && {
    if (const std::string* text = Option("time_column")) BindTimeColumn(*text);
    if (const std::string* text = TimeOption("ttl")) rules_.ttl = ParseInterval(*text, "ttl");
    if (const std::string* text = TimeOption("keep_latest")) BindKeepLatest(*text);
    if (const std::string* text = Option("aggregate")) BindAggregates(*text);
    if (const std::string* text = TimeOption("downsample")) BindTiers(*text);
    if (const std::string* text = Option("keep_where")) BindFilter(*text);
    if (rules_.Combines() && FindColumn(table_, "rowid") != nullptr) {
      Refuse("a table with keep_latest or aggregate can't have a column named rowid");
    }
    return std::move(rules_);
  }

 private:
  const std::string* Option(const std::string& name) const {
    const auto found = table_.rules.find(name);
    return found == table_.rules.end() ? nullptr : &found->second;
  }

  const std::string* TimeOption(const std::string& name) const {
    const std::string* text = Option(name);
    if (text != nullptr && !rules_.time_column) Refuse("{} needs the option time_column", name);
    return text;
  }

  const std::string& NameOf(size_t column) const { return table_.columns[column].name; }
  size_t PositionOf(const duckdb::ParsedExpression& item, std::string_view option) {
    return &NamedColumn(table_, item, option) - table_.columns.data();
  }

  // One name needs no quotes, though it may have them.
  void BindTimeColumn(const std::string& text) {
    if (const catalog::ColumnDefinition* column = FindColumn(table_, duckdb::Identifier(text))) {
      rules_.time_column = column - table_.columns.data();
    } else {
      const auto items = ParseOptionList(text, "time_column takes the name of a column, and no list");
      if (items.size() != 1) Refuse("time_column takes the name of one column, not '{}'", text);
      rules_.time_column = PositionOf(*items.front(), "time_column");
    }
    if (!TimeScale::Supports(rules_.types[*rules_.time_column])) {
      Refuse("time_column must be a DATE, a TIMESTAMP or a TIMESTAMPTZ, and \"{}\" is {}", NameOf(*rules_.time_column),
             rules_.types[*rules_.time_column].ToString());
    }
  }

  void BindKeepLatest(const std::string& text) {
    rules_.keeps_latest = true;
    for (const auto& item : ParseOptionList(text, "keep_latest takes names of columns")) {
      rules_.group.push_back(PositionOf(*item, "keep_latest"));
      if (rules_.group.back() == rules_.time_column) Refuse("the key of keep_latest can't have the time_column in it");
    }
    if (rules_.group.empty()) Refuse("keep_latest takes the names of one or more columns");
  }

  void BindAggregates(const std::string& text) {
    if (rules_.keeps_latest) Refuse("a table can have keep_latest or aggregate, but not both");
    // A late row at the start of a bucket would have the key of the bucket's row, and replace it.
    if (!table_.primary_key.empty()) Refuse("a table with a primary key can't have aggregate; see the option merge");
    for (const auto& item : ParseOptionList(text, "aggregate takes calls such as sum(views)")) {
      RuleAggregate aggregate = BindAggregate(*item);
      if (rules_.AggregateOf(aggregate.argument.column) != nullptr) {
        Refuse("aggregate names column \"{}\" twice; each call's result is stored in the column that it reads",
               NameOf(aggregate.argument.column));
      }
      rules_.aggregates.push_back(std::move(aggregate));
    }
    if (rules_.aggregates.empty()) Refuse("aggregate takes one or more calls such as sum(views)");
    for (const RuleAggregate& aggregate : rules_.aggregates) {
      if (aggregate.by) RequireExtreme(aggregate.function, *aggregate.by);
    }
    for (size_t column = 0; column < table_.columns.size(); ++column) {
      if (rules_.AggregateOf(column) == nullptr) rules_.group.push_back(column);
    }
  }

  void RequireExtreme(const std::string& function, const RuleArgument& by) const {
    const std::string extreme = function.substr(function.find('_') + 1);
    const RuleAggregate* aggregate = rules_.AggregateOf(by.column);
    if (aggregate == nullptr || aggregate->function != extreme || aggregate->argument != by) {
      Refuse("{} needs {}({}) in aggregate too, so that later rows can be compared with its result", function, extreme,
             by.Sql(table_));
    }
  }

  RuleArgument BindArgument(const duckdb::ParsedExpression& item) {
    if (item.GetExpressionType() != duckdb::ExpressionType::OPERATOR_COALESCE) return {PositionOf(item, "aggregate")};
    const auto& parts = item.Cast<duckdb::OperatorExpression>().GetChildren();
    if (parts.size() != 2) Refuse("coalesce in aggregate takes two columns, not {}", item.ToString());
    return {PositionOf(*parts[0], "aggregate"), PositionOf(*parts[1], "aggregate")};
  }

  void CheckTypes(const std::string& function, const RuleArgument& argument) const {
    const duckdb::LogicalType& type = rules_.types[argument.column];
    if ((function == "sum" && !type.IsNumeric()) || (function.starts_with("bit_") && !type.IsIntegral())) {
      Refuse("aggregate can't take the {} of column \"{}\", which is {}", function, NameOf(argument.column),
             type.ToString());
    }
    const bool is_distribution = function == kMergeDistributions;
    if (is_distribution && type != DistributionType()) {
      Refuse("{} needs column \"{}\" to be {}", function, NameOf(argument.column), DistributionType().ToString());
    }
    if (!argument.fallback) return;
    const duckdb::LogicalType& fallback = rules_.types[*argument.fallback];
    if (is_distribution ? !fallback.IsNumeric() : fallback != type) {
      Refuse("in {}, column \"{}\" must be {}", argument.Sql(table_), NameOf(*argument.fallback),
             is_distribution ? "a number" : type.ToString());
    }
  }

  RuleAggregate BindAggregate(const duckdb::ParsedExpression& item) {
    if (item.GetExpressionClass() != duckdb::ExpressionClass::FUNCTION) {
      Refuse("aggregate takes calls such as sum(views), not {}", item.ToString());
    }
    const auto& call = item.Cast<duckdb::FunctionExpression>();
    const std::string name = StringUtil::Lower(call.FunctionName().GetIdentifierName());
    RequireRepeatable(name);
    const bool has_order = name.starts_with("arg_");
    const auto& arguments = call.GetArguments();
    if (arguments.size() != (has_order ? 2 : 1) || call.HasAlias() || call.Distinct() || call.Filter() ||
        (call.OrderBy() && !call.OrderBy()->orders.empty()) || call.ExportState()) {
      Refuse("aggregate takes {} in the form {}({}), not {}", name, name, has_order ? "column, column" : "column",
             item.ToString());
    }
    RuleAggregate aggregate{name, BindArgument(arguments[0].GetExpression())};
    if (has_order) aggregate.by = BindArgument(arguments[1].GetExpression());
    CheckTypes(name, aggregate.argument);
    return aggregate;
  }

  // A result is stored as a row, and is aggregated again with the rows that come later.
  static void RequireRepeatable(const std::string& name) {
    static constexpr std::array kFunctions = {"sum",     "min",     "max",    "arg_min",
                                              "arg_max", "bit_and", "bit_or", kMergeDistributions};
    if (std::ranges::count(kFunctions, name) != 0) return;
    if (name == "count" || name == "count_star") {
      Refuse(
          "aggregate can't use count, since it would count each earlier result as one row; add a column such as "
          "n BIGINT DEFAULT 1, and use sum(n)");
    }
    if (name == "avg" || name == "mean") {
      Refuse(
          "aggregate can't use {}, since an average of averages is wrong; sum the column and one such as "
          "n BIGINT DEFAULT 1, and divide when you query",
          name);
    }
    Refuse("aggregate can't use {}; the functions that can be applied again to their own results are {}", name,
           fmt::join(kFunctions, ", "));
  }

  void BindTiers(const std::string& text) {
    if (rules_.aggregates.empty()) Refuse("downsample needs the option aggregate, which says how rows are combined");
    if (rules_.AggregateOf(rules_.time_column.value()) != nullptr) {
      Refuse("downsample groups by the time_column, so aggregate can't name it");
    }
    for (const std::string& tier : StringUtil::Split(StringUtil::Lower(text), ','))
      rules_.tiers.push_back(ParseTier(tier));
    if (rules_.tiers.empty()) ParseTier(text);
    std::ranges::sort(rules_.tiers, {}, [](const DownsampleTier& tier) { return RoughMicroseconds(tier.age); });
    for (size_t i = 1; i < rules_.tiers.size(); ++i) {
      const DownsampleTier& finer = rules_.tiers[i - 1];
      const DownsampleTier& coarser = rules_.tiers[i];
      if (RoughMicroseconds(finer.age) == RoughMicroseconds(coarser.age) || !BucketsNest(finer.width, coarser.width)) {
        Refuse(
            "each tier of downsample must begin later than the one before, with buckets made of several of its "
            "buckets; '{}' is not so",
            text);
      }
    }
  }

  DownsampleTier ParseTier(const std::string& text) const {
    constexpr std::string_view kWord = "after";
    const size_t word = text.find(kWord);
    if (word == std::string::npos) {
      throw Error(sqlstate::kBadParameter,
                  "downsample takes tiers such as '1 minute after 1 day, 1 hour after 30 days', not '{}'", text);
    }
    const DownsampleTier tier{ParseInterval(text.substr(0, word), "downsample"),
                              ParseInterval(text.substr(word + kWord.size()), "downsample")};
    const bool is_date = rules_.types[rules_.time_column.value()].id() == duckdb::LogicalTypeId::DATE;
    if (!IsBucketWidth(tier.width) || (is_date && RoughMicroseconds(tier.width) % Interval::MICROS_PER_DAY != 0)) {
      Refuse("a bucket of downsample is a whole number of {} or of months, up to 10 years, not {}",
             is_date ? "days" : "seconds", Interval::ToString(tier.width));
    }
    return tier;
  }

  void BindFilter(const std::string& text) {
    rules_.filter_sql = ParseCondition(text)->ToString();
    PartitionKey filter = BindRowExpression(database_, table_, rules_.filter_sql, "the keep_where condition");
    if (filter.expression->GetReturnType().id() != duckdb::LogicalTypeId::BOOLEAN) {
      Refuse("keep_where takes a condition that is true or false, not {}", rules_.filter_sql);
    }
    for (size_t column = 0; column < table_.columns.size(); ++column) {
      const bool changes =
          rules_.AggregateOf(column) != nullptr || (!rules_.tiers.empty() && column == rules_.time_column);
      if (changes && filter.Reads(column)) {
        Refuse("keep_where can't read column \"{}\", since combining rows changes it", NameOf(column));
      }
    }
    rules_.filter = std::move(filter.expression);
  }

  duckdb::DatabaseInstance& database_;
  TableDefinition table_;
  TableRules rules_;
};

bool Reads(const TableRules& rules, size_t column) {
  return rules.filter && PartitionKey{rules.filter->Copy()}.Reads(column);
}

bool FiltersAlike(duckdb::DatabaseInstance& database, const TableDefinition& table, const TableRules& rules) {
  try {
    return BindRules(database, table).filter->Equals(*rules.filter);
  } catch (const duckdb::Exception&) {
    return false;
  }
}

}  // namespace

std::string RuleArgument::Sql(const TableDefinition& table) const {
  const auto quoted = [&](size_t position) { return duckdb::SQLIdentifier::ToString(table.columns[position].name); };
  return fallback ? fmt::format("coalesce({}, {})", quoted(column), quoted(*fallback)) : quoted(column);
}

const RuleAggregate* TableRules::AggregateOf(size_t column) const {
  const auto found = std::ranges::find(aggregates, column, [](const auto& each) { return each.argument.column; });
  return found == aggregates.end() ? nullptr : &*found;
}

TableRules BindRules(duckdb::DatabaseInstance& database, const TableDefinition& table) {
  return table.rules.empty() ? TableRules() : RuleBinder(database, table).Bind();
}

std::optional<std::string> RuleThatNames(duckdb::DatabaseInstance& database, const TableDefinition& table,
                                         size_t column) {
  const TableRules rules = BindRules(database, table);
  if (rules.time_column == column) return "time_column";
  if (rules.keeps_latest && std::ranges::count(rules.group, column) != 0) return "keep_latest";
  const auto names_it = [&](const RuleAggregate& call) {
    return call.argument.column == column || call.argument.fallback == column;
  };
  if (std::ranges::any_of(rules.aggregates, names_it)) return "aggregate";
  if (Reads(rules, column)) return "keep_where";
  return std::nullopt;
}

void RenameInRules(duckdb::DatabaseInstance& database, const TableDefinition& table, size_t column,
                   TableDefinition& renamed) {
  const TableRules rules = BindRules(database, table);
  const auto quoted = [&](size_t position) { return duckdb::SQLIdentifier::ToString(renamed.columns[position].name); };
  if (rules.time_column) renamed.rules["time_column"] = renamed.columns[*rules.time_column].name;
  if (rules.Combines()) {
    std::vector<std::string> items;
    if (rules.keeps_latest) std::ranges::transform(rules.group, std::back_inserter(items), quoted);
    for (const RuleAggregate& call : rules.aggregates) {
      items.push_back(fmt::format("{}({}{})", call.function, call.argument.Sql(renamed),
                                  call.by ? ", " + call.by->Sql(renamed) : ""));
    }
    renamed.rules[rules.keeps_latest ? "keep_latest" : "aggregate"] = fmt::to_string(fmt::join(items, ", "));
  }
  if (!rules.filter) return;
  const duckdb::Identifier old_name(table.columns[column].name);
  if (Reads(rules, column)) {
    const auto condition = ParseCondition(rules.filter_sql);
    RenameReferences(*condition, old_name, duckdb::Identifier(renamed.columns[column].name));
    renamed.rules["keep_where"] = condition->ToString();
  }
  // A name can also stand in a method call, or be captured by a lambda.
  if (!FiltersAlike(database, renamed, rules)) {
    throw Error(sqlstate::kDependentObjects, "can't rename column \"{}\": keep_where would change its meaning",
                table.columns[column].name);
  }
}

}  // namespace fulmar::sql
