#include "sql/client_copy.h"

#include <algorithm>
#include <duckdb/common/string_util.hpp>

namespace fulmar::sql {

bool ClientCopy::ColumnSet::Contains(const std::string& name) const {
  return all ||
         std::ranges::any_of(names, [&](const std::string& each) { return duckdb::StringUtil::CIEquals(each, name); });
}

void ClientCopy::ColumnSet::CheckAgainst(const std::vector<Column>& columns) const {
  for (const std::string& name : names) {
    const auto matches = [&](const Column& column) { return duckdb::StringUtil::CIEquals(column.name, name); };
    if (std::ranges::none_of(columns, matches)) {
      throw Error(sqlstate::kUndefinedColumn, "column \"{}\" is not among those that COPY names", name);
    }
  }
}

Error ClientCopy::ErrorAt(uint64_t line, std::string_view column, const Error& error) const {
  return {error.State(), "COPY {}, line {}{}{}: {}", table, line, column.empty() ? "" : ", column ", column,
          error.what()};
}

}  // namespace fulmar::sql
