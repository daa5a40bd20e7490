#include "ingest/target_table.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "sql/load/load_functions.h"

namespace fulmar::ingest {
namespace {

// A table of this name is created and rolled back, to learn how the catalog would spell a layout.
constexpr const char* kTrialTable = "fulmar load trial";

// The columns that a flag lists, as a clause that begins with `words`. Empty if it lists none.
std::string ColumnsClause(std::string_view words, std::string_view flag, const std::string& list,
                          const std::vector<TargetColumn>& columns) {
  std::vector<std::string> keys;
  for (const std::string& item : SplitList(list)) {
    const TargetColumn* column = FindColumn(columns, Unquoted(item));
    if (column == nullptr) {
      std::vector<std::string_view> names(columns.size());
      std::ranges::transform(columns, names.begin(), &TargetColumn::name);
      throw Error(sqlstate::kUndefinedColumn, R"({}: there is no column "{}"; the columns are {})", flag, item,
                  fmt::join(names, ", "));
    }
    keys.push_back(sql::QuoteIdentifier(column->name));
  }
  return keys.empty() ? "" : fmt::format("{} ({})", words, fmt::join(keys, ", "));
}

// A level is SQL, unless it is the name of a column, which then needs no quotes whatever it holds.
std::string PartitionClause(const std::string& flag, const std::vector<TargetColumn>& columns) {
  std::vector<std::string> levels = SplitList(flag);
  for (std::string& level : levels) {
    if (const TargetColumn* column = FindColumn(columns, level)) level = sql::QuoteIdentifier(column->name);
  }
  return levels.empty() ? "" : fmt::format(" PARTITIONED BY ({})", fmt::join(levels, ", "));
}

}  // namespace

TableName ParseTableName(const std::string& text) {
  const std::vector<std::string> parts = sql::SplitQualifiedName(text);
  if (parts.empty() || parts.size() > 2) {
    throw Error(sqlstate::kBadParameter, R"("{}" is not the name of a table, such as sales or shop.sales)", text);
  }
  return {parts.size() == 2 ? parts.front() : "public", parts.back()};
}

std::string ReplaceStatement(const std::string& table) {
  const TableName parts = ParseTableName(table);
  return fmt::format("CALL replace_partitions({})",
                     sql::QuoteLiteral(sql::QuoteIdentifier(parts.schema) + "." + sql::QuoteIdentifier(parts.name)));
}

TargetTable::TargetTable(const LoadOptions& options, Destination& destination)
    : options_(options), destination_(destination) {
  TableName parts = ParseTableName(options.table);
  schema_ = std::move(parts.schema);
  name_ = std::move(parts.name);

  const sql::Batch described = destination.Run(
      "SELECT column_name, data_type, is_nullable::VARCHAR, coalesce(column_default, 'NULL') FROM duckdb_columns() "
      "WHERE database_name = current_database() AND " +
      Condition(name_) + " ORDER BY column_index");
  for (size_t index = 0; index < described.RowCount(); ++index) {
    const auto text = [&](size_t column) { return described.Row(index)[column].As<std::string>(); };
    columns_.push_back({.name = text(0), .type = text(1), .not_null = text(2) == "false", .default_sql = text(3)});
  }
}

void TargetTable::RequireFlagsToAgree() const {
  if (options_.sort_by.empty() && options_.partition_by.empty() && options_.primary_key.empty()) return;
  const auto layout_of = [&](const std::string& name) {
    return destination_
        .Run(
            "SELECT coalesce(array_to_string(partitioned_by, ', '), ''), "
            "coalesce(array_to_string(sorted_by, ', '), ''), coalesce(array_to_string(primary_key, ', '), '') "
            "FROM system.tables WHERE " +
            Condition(name))
        .values;
  };
  destination_.Run("BEGIN");
  destination_.Run(CreateStatement(kTrialTable, columns_));
  const std::vector<sql::Value> wanted = layout_of(kTrialTable);
  const std::vector<sql::Value> actual = layout_of(name_);
  destination_.Run("ROLLBACK");
  if (actual.empty()) throw Error(sqlstate::kBadDefinition, "{} is not a table", options_.table);

  const auto compare = [&](size_t index, std::string_view flag, const std::string& given, std::string_view verb) {
    const auto& has = actual[index].As<std::string>();
    if (given.empty() || sql::EqualsIgnoringCase(has, wanted[index].As<std::string>())) return;
    throw Error(sqlstate::kBadDefinition, "{} {} contradicts the table {}, which is {}", flag, given, options_.table,
                has.empty() ? fmt::format("not {}", verb) : fmt::format("{} by {}", verb, has));
  };
  compare(0, "--partition-by", options_.partition_by, "partitioned");
  compare(1, "--sort-by", options_.sort_by, "sorted");
  compare(2, "--primary-key", options_.primary_key, "keyed");
}

std::vector<TargetColumn> TargetTable::RequiringKey(std::vector<TargetColumn> columns) const {
  for (const std::string& item : SplitList(options_.primary_key)) {
    if (TargetColumn* column = FindColumn(columns, Unquoted(item))) column->not_null = true;
  }
  return columns;
}

std::string TargetTable::WithColumns(const std::vector<TargetColumn>& columns) const {
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(),
                         [](const TargetColumn& column) { return sql::QuoteIdentifier(column.name); });
  return fmt::format("{}.{} ({})", sql::QuoteIdentifier(schema_), sql::QuoteIdentifier(name_), fmt::join(names, ", "));
}

std::string TargetTable::CreateStatement(const std::string& name, const std::vector<TargetColumn>& columns) const {
  std::vector<std::string> definitions(columns.size());
  std::ranges::transform(columns, definitions.begin(), [](const TargetColumn& column) {
    return sql::QuoteIdentifier(column.name) + " " + column.type;
  });
  return fmt::format("CREATE TABLE {}.{} ({}{}){}{}", sql::QuoteIdentifier(schema_), sql::QuoteIdentifier(name),
                     fmt::join(definitions, ", "),
                     ColumnsClause(", PRIMARY KEY", "--primary-key", options_.primary_key, columns),
                     PartitionClause(options_.partition_by, columns),
                     ColumnsClause(" SORTED BY", "--sort-by", options_.sort_by, columns));
}

std::string TargetTable::Condition(const std::string& name) const {
  return fmt::format("lower(schema_name) = lower({}) AND lower(table_name) = lower({})", sql::QuoteLiteral(schema_),
                     sql::QuoteLiteral(name));
}

std::vector<std::string> SplitList(std::string_view list) {
  if (sql::Trimmed(list).empty()) return {};
  std::vector<std::string> items(1);
  int depth = 0;
  char quote = 0;
  for (const char letter : list) {
    if (quote != 0) {
      if (letter == quote) quote = 0;
    } else if (letter == '"' || letter == '\'') {
      quote = letter;
    } else if (letter == '(' || letter == '[') {
      ++depth;
    } else if (letter == ')' || letter == ']') {
      --depth;
    } else if (letter == ',' && depth == 0) {
      items.emplace_back();
      continue;
    }
    items.back() += letter;
  }
  for (std::string& item : items) item = std::string(sql::Trimmed(item));
  return items;
}

std::string Unquoted(std::string_view name) {
  const bool is_quoted = name.size() > 2 && name.front() == '"' && name.back() == '"';
  return is_quoted ? sql::SplitQualifiedName(std::string(name)).back() : std::string(name);
}

}  // namespace fulmar::ingest
