#pragma once

#include <duckdb/parser/qualified_name.hpp>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sql/session/connection.h"
#include "sql/session/tokens.h"
#include "sql/virtual_tables/definition.h"

namespace fulmar::sql::virtual_tables {

struct CreateVirtualTable {
  // By their names in lower case.
  using Options = std::map<std::string, std::string>;

  struct Column {
    std::string name;
    std::string type;
    Role role = Role::kDimension;
  };

  struct Table {
    duckdb::QualifiedName name;
    // Each has the name of a dimension or a metric, as the item of a select list has.
    std::vector<std::shared_ptr<const duckdb::ParsedExpression>> values;
    Options options;
    // The two sides of each equality after ON.
    std::vector<std::pair<duckdb::QualifiedName, duckdb::QualifiedName>> equalities;
  };

  duckdb::QualifiedName name;
  bool if_not_exists = false;
  bool or_replace = false;
  std::vector<Column> columns;
  Options options;
  std::vector<Table> sources;
  std::vector<Table> joins;
  // All that follows the name.
  std::string text;
};

struct DropVirtualTable {
  duckdb::QualifiedName name;
  bool if_exists = false;
};

// Returns nothing for a statement that is not about a virtual table.
std::optional<ParsedStatement> ParseStatement(duckdb::ClientContext& context, const std::string& script,
                                              TokenCursor tokens);

// Finds the tables and checks the whole against them. Changes nothing.
Definition Define(duckdb::ClientContext& context, const CreateVirtualTable& create);

// Each changes the transaction of the statement that is running.
void Run(Connection& connection, const CreateVirtualTable& create);
void Run(Connection& connection, const DropVirtualTable& drop);

}  // namespace fulmar::sql::virtual_tables
