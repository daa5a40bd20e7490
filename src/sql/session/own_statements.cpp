#include "sql/session/own_statements.h"

#include <algorithm>

namespace fulmar::sql {

duckdb::QualifiedName ExpectQualifiedName(TokenCursor& tokens) {
  duckdb::vector<duckdb::Identifier> parts{duckdb::Identifier(tokens.ExpectName())};
  while (tokens.Take(".")) parts.emplace_back(tokens.ExpectName());
  return duckdb::QualifiedName::FromPath(std::move(parts));
}

ScriptPart ExpectUntil(const std::string& script, TokenCursor& tokens, std::initializer_list<std::string_view> stops) {
  const auto is_at_stop = [&] {
    return tokens.AtEnd() ||
           std::ranges::any_of(stops, [&](std::string_view stop) { return TokenCursor(tokens).Take(stop); });
  };
  if (is_at_stop()) tokens.ThrowSyntaxError();
  const size_t begin = TokenCursor(tokens).Skip().offset;
  size_t end = begin;
  for (int depth = 0; depth > 0 || !is_at_stop();) {
    const Token& token = tokens.Skip();
    if (token.text == "(" || token.text == "[" || token.text == "{") ++depth;
    if (token.text == ")" || token.text == "]" || token.text == "}") --depth;
    end = token.offset + token.length;
  }
  return {script.substr(begin, end - begin), begin};
}

}  // namespace fulmar::sql
