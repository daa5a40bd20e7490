#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sql/load/json_values.h"
#include "sql/value.h"

namespace fulmar::server::http {

// The body of POST /v1/sql.
struct SqlRequest {
  // Throws unless `json` is an object with "sql" and perhaps "params".
  explicit SqlRequest(std::string_view json);

  // A number or a boolean has the type of that literal in SQL. The statement decides what a string or a null is.
  std::vector<sql::Type> DeclaredTypes() const;
  // The parameters, for a statement that has these types.
  sql::List Values(const std::vector<sql::Type>& types) const;

  std::string sql;
  std::vector<sql::JsonItem> parameters;
};

}  // namespace fulmar::server::http
