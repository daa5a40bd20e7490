#include "sql/catalog/table_options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <duckdb/common/sql_identifier.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression_binder/constant_binder.hpp>

#include "base/error.h"
#include "sql/catalog/columns.h"
#include "sql/catalog/merge_rules.h"

namespace fulmar::sql {
namespace {

using catalog::TableDefinition;
using duckdb::ConstantExpression;
// Nothing stands for the default.
using OptionValue = std::optional<std::string>;

void SetTabletRows(TableDefinition& table, const OptionValue& text) {
  table.tablet_rows = format::kDefaultTabletRows;
  if (!text) return;
  const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), table.tablet_rows);
  if (error != std::errc() || *end != '\0' || table.tablet_rows == 0 || table.tablet_rows > format::kMaxTabletValues) {
    throw Error(sqlstate::kBadParameter, "tablet_rows must be a whole number from 1 to {}, not {}",
                format::kMaxTabletValues, *text);
  }
}

void SetEncoding(TableDefinition& table, const OptionValue& text) {
  table.forced_encoding = text ? format::ParseEncoding(*text) : std::nullopt;
}

bool HasBloomFilterByDefault(const TableDefinition& table, const catalog::ColumnDefinition& column) {
  return (!table.sorted_by.empty() && table.sorted_by.front() == column.id) ||
         (!table.primary_key.empty() && table.primary_key.front() == column.id);
}

void SetBloomColumns(TableDefinition& table, const OptionValue& text) {
  for (auto& column : table.columns) column.has_bloom_filter = !text && HasBloomFilterByDefault(table, column);
  if (!text) return;
  for (const auto& name : ParseOptionList(*text, "bloom takes names of columns")) {
    OrderedColumn(table, *name, "bloom").has_bloom_filter = true;
  }
}

void SetMerge(TableDefinition& table, const OptionValue& text) { SetMergeRules(table, text.value_or("")); }

void SetServing(TableDefinition& table, const OptionValue& text) {
  const std::string word = duckdb::StringUtil::Lower(text.value_or("false"));
  table.is_resident = word == "true" || word == "on" || word == "1";
  if (!table.is_resident && word != "false" && word != "off" && word != "0") {
    throw Error(sqlstate::kBadParameter, "serving must be true or false, not '{}'", word);
  }
}

struct Option {
  const char* name;
  // Null for an option that is only kept, as text, in TableDefinition::rules.
  void (*set)(TableDefinition& table, const OptionValue& text) = nullptr;
};

constexpr std::array kOptions = std::to_array<Option>({
    {"tablet_rows", SetTabletRows},
    {"encoding", SetEncoding},
    {"bloom", SetBloomColumns},
    {"merge", SetMerge},
    {"serving", SetServing},
    {"time_column"},
    {"ttl"},
    {"keep_where"},
    {"keep_latest"},
    {"aggregate"},
    {"downsample"},
});

const Option& FindOption(const std::string& name) {
  const auto* found =
      std::ranges::find_if(kOptions, [&](const Option& each) { return duckdb::StringUtil::CIEquals(name, each.name); });
  if (found != kOptions.end()) return *found;
  std::array<const char*, kOptions.size()> names{};
  std::ranges::transform(kOptions, names.begin(), &Option::name);
  throw Error(sqlstate::kBadParameter, "unknown table option \"{}\"; the options are {}", name, fmt::join(names, ", "));
}

void Assign(const Option& option, const OptionValue& text, TableDefinition& table) {
  if (option.set != nullptr) {
    option.set(table, text);
  } else if (text) {
    table.rules[option.name] = *text;
  } else {
    table.rules.erase(option.name);
  }
}

std::string OptionText(duckdb::ClientContext& context, const std::string& name,
                       const duckdb::unique_ptr<duckdb::ParsedExpression>& parsed) {
  duckdb::Value value;
  if (parsed && !parsed->HasParameter()) {
    const auto binder = duckdb::Binder::CreateBinder(context);
    auto copy = parsed->Copy();
    const auto bound = duckdb::ConstantBinder(*binder, context, "The option " + name).Bind(copy);
    value = duckdb::ExpressionExecutor::EvaluateScalar(context, *bound, /*allow_unfoldable=*/true);
  }
  if (value.IsNull()) throw Error(sqlstate::kBadParameter, "the option {} needs a constant value", name);
  return value.ToString();
}

}  // namespace

void SetOptions(duckdb::ClientContext& context, const TableOptions& options, TableDefinition& table) {
  for (const auto& [name, value] : options) {
    const Option& option = FindOption(name);
    Assign(option, OptionText(context, name, value), table);
  }
}

void ResetOption(const std::string& name, TableDefinition& table) { Assign(FindOption(name), std::nullopt, table); }

TableOptions DescribeOptions(const TableDefinition& table) {
  TableOptions options;
  if (table.tablet_rows != format::kDefaultTabletRows) {
    options["tablet_rows"] = ConstantExpression::Integer(static_cast<int64_t>(table.tablet_rows));
  }
  if (table.forced_encoding) {
    options["encoding"] = ConstantExpression::String(std::string(format::EncodingName(*table.forced_encoding)));
  }
  if (std::ranges::any_of(table.columns, [&](const catalog::ColumnDefinition& column) {
        return column.has_bloom_filter != HasBloomFilterByDefault(table, column);
      })) {
    std::vector<std::string> bloom = BloomColumns(table);
    for (std::string& name : bloom) name = duckdb::SQLIdentifier::ToString(name);
    options["bloom"] = ConstantExpression::String(fmt::to_string(fmt::join(bloom, ", ")));
  }
  if (table.Merges()) options["merge"] = ConstantExpression::String(DescribeMergeRules(table));
  if (table.is_resident) options["serving"] = ConstantExpression::Boolean(true);
  for (const Option& option : kOptions) {
    const auto rule = table.rules.find(option.name);
    if (rule != table.rules.end()) options[option.name] = ConstantExpression::String(rule->second);
  }
  return options;
}

std::vector<std::string> BloomColumns(const TableDefinition& table) {
  std::vector<std::string> names;
  for (const catalog::ColumnDefinition& column : table.columns) {
    if (column.has_bloom_filter) names.push_back(column.name);
  }
  return names;
}

}  // namespace fulmar::sql
