#include "sql/rollups/statements.h"
#include "sql/session/parse.h"

namespace fulmar::sql::rollups {
namespace {

// From after the opening parenthesis.
std::vector<std::string> ExpectColumns(TokenCursor& tokens) {
  std::vector<std::string> names = tokens.ExpectNames();
  tokens.Expect(")");
  return names;
}

Create ParseCreate(duckdb::ClientContext& context, const std::string& script, TokenCursor& tokens, bool or_replace) {
  Create create{.or_replace = or_replace};
  create.if_not_exists = !or_replace && tokens.Take("IF NOT EXISTS");
  create.name = ExpectQualifiedName(tokens);
  if (tokens.Take("(")) create.columns = ExpectColumns(tokens);
  if (tokens.Take("SORTED BY (")) create.sorted_by = ExpectColumns(tokens);
  tokens.Expect("AS");
  create.query = ExpectUntil(script, tokens, {"SORTED BY", "WITH DATA", "WITH NO DATA"});
  if (create.sorted_by.empty() && tokens.Take("SORTED BY (")) create.sorted_by = ExpectColumns(tokens);
  // It is current from the start either way.
  if (!tokens.Take("WITH DATA")) tokens.Take("WITH NO DATA");
  tokens.ExpectEnd();
  ParseQuery(context, create.query.text, create.query.offset);
  return create;
}

Drop ParseDrop(TokenCursor& tokens) {
  Drop drop{.if_exists = tokens.Take("IF EXISTS")};
  for (bool has_more = true; has_more; has_more = tokens.Take(",")) drop.names.push_back(ExpectQualifiedName(tokens));
  if (!tokens.Take("CASCADE")) tokens.Take("RESTRICT");
  tokens.ExpectEnd();
  return drop;
}

Rename ParseRename(TokenCursor& tokens) {
  Rename rename{.if_exists = tokens.Take("IF EXISTS")};
  rename.name = ExpectQualifiedName(tokens);
  tokens.Expect("RENAME TO");
  rename.new_name = tokens.ExpectName();
  tokens.ExpectEnd();
  return rename;
}

Refresh ParseRefresh(TokenCursor& tokens) {
  tokens.Take("CONCURRENTLY");
  Refresh refresh{ExpectQualifiedName(tokens)};
  tokens.Take("WITH DATA");
  tokens.ExpectEnd();
  return refresh;
}

}  // namespace

std::optional<ParsedStatement> ParseStatement(duckdb::ClientContext& context, const std::string& script,
                                              TokenCursor tokens) {
  const bool or_replace = tokens.Take("CREATE OR REPLACE MATERIALIZED VIEW");
  if (or_replace || tokens.Take("CREATE MATERIALIZED VIEW")) {
    return StatementOf("CREATE MATERIALIZED VIEW", ParseCreate(context, script, tokens, or_replace));
  }
  if (tokens.Take("DROP MATERIALIZED VIEW")) return StatementOf("DROP MATERIALIZED VIEW", ParseDrop(tokens));
  if (tokens.Take("ALTER MATERIALIZED VIEW")) return StatementOf("ALTER MATERIALIZED VIEW", ParseRename(tokens));
  if (tokens.Take("REFRESH MATERIALIZED VIEW")) return StatementOf("REFRESH MATERIALIZED VIEW", ParseRefresh(tokens));
  return std::nullopt;
}

}  // namespace fulmar::sql::rollups
