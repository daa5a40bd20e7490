#include <duckdb/parser/parser.hpp>

#include "sql/load/spelling.h"
#include "sql/session/own_statements.h"
#include "sql/session/parse.h"
#include "sql/streams/batch_plan.h"
#include "sql/streams/client_settings.h"
#include "sql/streams/statements.h"

namespace fulmar::sql {
namespace {

std::string ExpectOptionName(TokenCursor& tokens) {
  std::string name = tokens.ExpectConstant();
  while (tokens.Take(".")) name += "." + tokens.ExpectName();
  return PreferredName(name);
}

// A syntax error here quotes nothing, since any token may be a password.
Properties ExpectOptions(TokenCursor& tokens) {
  Properties options;
  try {
    tokens.Expect("(");
    for (bool has_more = true; has_more; has_more = tokens.Take(",")) {
      const std::string name = ExpectOptionName(tokens);
      tokens.Expect("=");
      if (!options.emplace(name, tokens.ExpectConstant()).second) {
        throw Error(sqlstate::kBadParameter, "the option \"{}\" is given twice", name);
      }
    }
    tokens.Expect(")");
  } catch (const Error& error) {
    if (error.State() != sqlstate::kSyntaxError) throw;
    throw Error(sqlstate::kSyntaxError, "syntax error in the options; write (name = 'value', ...)")
        .At(error.Position());
  } catch (const duckdb::Exception&) {
    throw Error(sqlstate::kSyntaxError, "syntax error in a string among the options");
  }
  return options;
}

// From after the opening parenthesis.
std::string ExpectColumns(duckdb::ClientContext& context, const std::string& script, TokenCursor& tokens) {
  ScriptPart columns = ExpectUntil(script, tokens, {")"});
  tokens.Expect(")");
  ParseMessageColumns(context, columns.text, columns.offset);
  return std::move(columns.text);
}

std::string ExpectSelect(duckdb::ClientContext& context, const std::string& script, TokenCursor& tokens) {
  const size_t begin = TokenCursor(tokens).Skip().offset;
  size_t end = begin;
  bool names_messages = false;
  while (!tokens.AtEnd()) {
    names_messages = names_messages || EqualsIgnoringCase(TokenCursor(tokens).TakeName().value_or(""), kMessages);
    const Token& token = tokens.Skip();
    end = token.offset + token.length;
  }
  std::string select = script.substr(begin, end - begin);
  const action::Query query = ParseQuery(context, select, begin);
  if (query.tree->type != duckdb::StatementType::SELECT_STATEMENT || !names_messages) {
    throw Error(sqlstate::kBadDefinition, "the query of a stream must be a SELECT that reads FROM {}", kMessages)
        .At(begin);
  }
  if (!query.tree->named_param_map.empty()) {
    throw Error(sqlstate::kUndefinedParameter, "the query of a stream can't have parameters").At(begin);
  }
  return select;
}

CreateStream ParseCreate(duckdb::ClientContext& context, const std::string& script, TokenCursor& tokens,
                         bool or_replace) {
  CreateStream create{.or_replace = or_replace};
  create.if_not_exists = !or_replace && tokens.Take("IF NOT EXISTS");
  create.name = tokens.ExpectName();
  if (tokens.Take("(")) create.columns_sql = ExpectColumns(context, script, tokens);
  tokens.Expect("INTO");
  create.table = ExpectQualifiedName(tokens);
  tokens.Expect("FROM KAFKA");
  create.options = ExpectOptions(tokens);
  if (tokens.Take("AS")) create.select_sql = ExpectSelect(context, script, tokens);
  tokens.ExpectEnd();
  return create;
}

AlterStream ParseAlter(TokenCursor& tokens) {
  AlterStream alter{.if_exists = tokens.Take("IF EXISTS")};
  alter.name = tokens.ExpectName();
  if (tokens.Take("PAUSE")) {
    alter.is_paused = true;
  } else if (tokens.Take("RESUME")) {
    alter.is_paused = false;
  } else if (tokens.Take("SET")) {
    alter.new_options = ExpectOptions(tokens);
  } else if (tokens.Take("RESET OFFSETS")) {
    alter.rewinds = true;
    tokens.Expect("TO");
    alter.new_options["start"] = tokens.Take("LATEST") ? "latest" : "earliest";
    if (alter.new_options["start"] == "earliest") tokens.Expect("EARLIEST");
  } else {
    tokens.Expect("RESET");
    tokens.Expect("(");
    for (bool has_more = true; has_more; has_more = tokens.Take(",")) {
      alter.removed_options.push_back(ExpectOptionName(tokens));
    }
    tokens.Expect(")");
  }
  tokens.ExpectEnd();
  return alter;
}

DropStream ParseDrop(TokenCursor& tokens) {
  DropStream drop{.if_exists = tokens.Take("IF EXISTS")};
  drop.name = tokens.ExpectName();
  tokens.ExpectEnd();
  return drop;
}

}  // namespace

std::optional<ParsedStatement> ParseStreamStatement(duckdb::ClientContext& context, const std::string& script,
                                                    TokenCursor tokens) {
  if (const bool or_replace = tokens.Take("CREATE OR REPLACE STREAM"); or_replace || tokens.Take("CREATE STREAM")) {
    return StatementOf("CREATE STREAM", ParseCreate(context, script, tokens, or_replace));
  }
  if (tokens.Take("ALTER STREAM")) return StatementOf("ALTER STREAM", ParseAlter(tokens));
  if (tokens.Take("DROP STREAM")) return StatementOf("DROP STREAM", ParseDrop(tokens));
  return std::nullopt;
}

}  // namespace fulmar::sql
