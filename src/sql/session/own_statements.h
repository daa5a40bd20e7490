#pragma once

#include <duckdb/parser/qualified_name.hpp>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "sql/session/parsed_statement.h"
#include "sql/session/tokens.h"

// For statements that DuckDB's grammar lacks. To add a kind, list its parser in parse.cpp. A parser picks the
// statement's frame out of the tokens, and leaves the queries and expressions inside it to DuckDB.
namespace fulmar::sql {

// A statement that calls Run(Connection&, const Command&) inside its transaction, and that clients know as `tag`.
template <typename Command>
ParsedStatement StatementOf(std::string tag, const Command& command) {
  ParsedStatement statement;
  statement.command = std::move(tag);
  statement.action = action::Procedure{[command](Connection& connection) { Run(connection, command); }};
  return statement;
}

// A name, with or without its schema and database.
duckdb::QualifiedName ExpectQualifiedName(TokenCursor& tokens);

struct ScriptPart {
  std::string text;
  size_t offset = 0;
};

// One or more tokens, up to the first of `stops` that is outside brackets, which is not consumed, or else up to the
// statement's end. A stop is written as for TokenCursor::Take.
ScriptPart ExpectUntil(const std::string& script, TokenCursor& tokens,
                       std::initializer_list<std::string_view> stops = {});

}  // namespace fulmar::sql
