#pragma once

#include <duckdb/parser/qualified_name.hpp>
#include <optional>
#include <string>
#include <vector>

#include "sql/session/own_statements.h"

namespace fulmar::sql::rollups {

struct Create {
  duckdb::QualifiedName name;
  bool if_not_exists = false;
  bool or_replace = false;
  std::vector<std::string> columns;
  std::vector<std::string> sorted_by;
  ScriptPart query;
};

struct Drop {
  std::vector<duckdb::QualifiedName> names;
  bool if_exists = false;
};

struct Rename {
  duckdb::QualifiedName name;
  bool if_exists = false;
  std::string new_name;
};

struct Refresh {
  duckdb::QualifiedName name;
};

// Returns nothing for a statement that is not about a materialized view.
std::optional<ParsedStatement> ParseStatement(duckdb::ClientContext& context, const std::string& script,
                                              TokenCursor tokens);

// Each changes the transaction of the statement that is running, but the last, which acts on what is committed.
void Run(Connection& connection, const Create& create);
void Run(Connection& connection, const Drop& drop);
void Run(Connection& connection, const Rename& rename);
void Run(Connection& connection, const Refresh& refresh);

}  // namespace fulmar::sql::rollups
