#pragma once

#include <duckdb/parser/peg/matcher_token.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fulmar::sql {

using Token = duckdb::MatcherToken;

// DuckDB's tokens for a script, without its comments.
std::vector<Token> Tokenize(const std::string& script);

// The tokens of each statement, without the semicolons between them.
std::vector<std::span<const Token>> SplitTokens(const std::vector<Token>& tokens);

// Steps through the tokens of one statement. Each Take consumes tokens only if it succeeds, and each Expect throws a
// syntax error if it does not.
class TokenCursor {
 public:
  explicit TokenCursor(std::span<const Token> tokens) : tokens_(tokens) {}

  bool AtEnd() const { return next_ == tokens_.size(); }
  const Token& Skip();

  // Keywords or punctuation, with spaces between them, as in "TIME ZONE".
  bool Take(std::string_view words);
  void Expect(std::string_view words);
  void ExpectEnd() const;

  // An identifier, without its quotes.
  std::optional<std::string> TakeName();
  std::string ExpectName();
  // One or more, with `separator` between them.
  std::vector<std::string> ExpectNames(std::string_view separator = ",");

  // The text of a string, a number with its sign, or a name.
  std::optional<std::string> TakeConstant();
  std::string ExpectConstant();

  [[noreturn]] void ThrowSyntaxError() const;

 private:
  std::span<const Token> tokens_;
  size_t next_ = 0;
};

}  // namespace fulmar::sql
