#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "ingest/destination.h"
#include "ingest/load_options.h"
#include "sql/load/spelling.h"

namespace fulmar::ingest {

// A column that a load fills.
struct TargetColumn {
  std::string name;
  std::string type;
  bool not_null = false;
  // What it gets from an input that lacks it.
  std::string default_sql = "NULL";
  // Whether the user named its type with --types.
  bool is_chosen = false;
};

// The column of this name, in any letter case, or null.
template <typename Columns>
auto* FindColumn(Columns& columns, std::string_view name) {
  const auto found =
      std::ranges::find_if(columns, [&](const auto& each) { return sql::EqualsIgnoringCase(each.name, name); });
  return found == columns.end() ? nullptr : &*found;
}

struct TableName {
  std::string schema;
  std::string name;
};

// Reads a name such as sales or shop."Q1 2024".
TableName ParseTableName(const std::string& text);

// The statement that makes the rows which its transaction has added to a table replace their partitions.
std::string ReplaceStatement(const std::string& table);

inline Error NoSuchTable(std::string_view name) { return {sqlstate::kUndefinedTable, "there is no table {}", name}; }

// The table of a load, as its destination has it when this is made.
class TargetTable {
 public:
  TargetTable(const LoadOptions& options, Destination& destination);

  bool Exists() const { return !columns_.empty(); }
  const std::vector<TargetColumn>& Columns() const { return columns_; }

  // For a table that exists: throws if --sort-by, --partition-by or --primary-key says other than it does.
  void RequireFlagsToAgree() const;

  // For a table that doesn't. The first marks the columns of --primary-key as NOT NULL.
  std::vector<TargetColumn> RequiringKey(std::vector<TargetColumn> columns) const;
  std::string CreateStatement(const std::vector<TargetColumn>& columns) const {
    return CreateStatement(name_, columns);
  }

  // The table and these of its columns, as INSERT and COPY name them.
  std::string WithColumns(const std::vector<TargetColumn>& columns) const;

 private:
  std::string CreateStatement(const std::string& name, const std::vector<TargetColumn>& columns) const;
  std::string Condition(const std::string& name) const;

  const LoadOptions& options_;
  Destination& destination_;
  std::string schema_;
  std::string name_;
  std::vector<TargetColumn> columns_;
};

// The items of a list that the user typed, cut at the commas that are outside brackets and quotes.
std::vector<std::string> SplitList(std::string_view list);

// A name without the double quotes that it may be in.
std::string Unquoted(std::string_view name);

}  // namespace fulmar::ingest
