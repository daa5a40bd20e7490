#pragma once

#include <duckdb/parser/qualified_name.hpp>
#include <optional>
#include <string>
#include <vector>

#include "sql/session/connection.h"
#include "sql/session/tokens.h"
#include "sql/streams/definition.h"

namespace fulmar::sql {

struct CreateStream {
  std::string name;
  bool if_not_exists = false;
  bool or_replace = false;
  std::string columns_sql;
  duckdb::QualifiedName table;
  Properties options;
  std::string select_sql;
};

struct AlterStream {
  std::string name;
  bool if_exists = false;
  std::optional<bool> is_paused;
  bool rewinds = false;
  Properties new_options;
  std::vector<std::string> removed_options;
};

struct DropStream {
  std::string name;
  bool if_exists = false;
};

// Returns nothing for a statement that is not about a stream.
std::optional<ParsedStatement> ParseStreamStatement(duckdb::ClientContext& context, const std::string& script,
                                                    TokenCursor tokens);

// Each changes the transaction of the statement that is running.
void Run(Connection& connection, const CreateStream& create);
void Run(Connection& connection, const AlterStream& alter);
void Run(Connection& connection, const DropStream& drop);

}  // namespace fulmar::sql
