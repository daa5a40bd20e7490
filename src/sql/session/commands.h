#pragma once

#include <duckdb/parser/statement/set_statement.hpp>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/text_map.h"
#include "sql/session/connection.h"
#include "sql/session/parsed_statement.h"

namespace fulmar::sql {

// Carries out the statements that are about a session itself, and keeps its named statements. Not thread-safe.
class Commands {
 public:
  explicit Commands(Connection& connection) : connection_(connection), context_(connection.Context()) {}

  // Each is for a statement that is not a query. Run is called within an Attempt.
  std::unique_ptr<Result> Run(const ParsedStatement& statement);
  std::vector<Column> Columns(const ParsedStatement& statement);

  // BEGIN, COMMIT or ROLLBACK, as drivers send them around served statements. Null for any other text.
  static StatementPointer FindBracket(std::string_view text);
  // Runs such a statement in a light transaction. Returns null instead of waiting for a commit, unless that can be left
  // to the end of the group.
  std::unique_ptr<Result> TryRun(const ParsedStatement& statement, bool ends_group);

  // Takes a SET that only DuckDB could parse, such as one with an expression, or USE. Variables are left to DuckDB.
  bool TryAssign(const duckdb::SetStatement& set);

  // As in Session.
  void Keep(std::string_view name, KeptStatement statement);
  const KeptStatement& Find(std::string_view name);
  void Forget(std::string_view name);

 private:
  void Assign(const action::Assignment& assignment) { connection_.SessionSettings().Assign(assignment); }
  void Deallocate(const std::optional<std::string>& name);
  void Discard(const std::string& command, bool all);

  Connection& connection_;
  duckdb::ClientContext& context_;
  format::TextMap<KeptStatement> kept_;
};

}  // namespace fulmar::sql
