#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sql/session/commands.h"
#include "sql/session/connection.h"
#include "sql/session/parsed_statement.h"
#include "sql/session/served_statements.h"

namespace fulmar::sql {

bool IsExplain(const action::Query& query);

// Binds and runs those of a session's statements that go to DuckDB. It borrows its arguments. Not thread-safe, and each
// call is made within an Attempt.
class Queries {
 public:
  Queries(Instance& instance, Connection& connection, Commands& commands, ServedStatements& served, bool is_service)
      : instance_(instance),
        connection_(connection),
        context_(connection.Context()),
        commands_(commands),
        served_(served),
        is_service_(is_service) {}

  // Sets the statement's parameters, and its columns if they don't depend on the parameters' values.
  void FillSignature(ParsedStatement& statement, std::span<const Type> parameter_types);
  std::vector<Column> Columns(const ParsedStatement& statement, const action::Query& query,
                              std::span<const Value> parameters);
  std::unique_ptr<Result> Run(const ParsedStatement& statement, const action::Query& query,
                              std::span<const Value> parameters, const Execution& execution);

 private:
  void BeginBinding(const action::Query& query);
  std::string CommandOf(const ParsedStatement& statement, const duckdb::SQLStatement& tree) const;

  Instance& instance_;
  Connection& connection_;
  duckdb::ClientContext& context_;
  Commands& commands_;
  ServedStatements& served_;
  const bool is_service_;
};

}  // namespace fulmar::sql
