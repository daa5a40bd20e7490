#include "sql/session/tokens.h"

#include <algorithm>
#include <duckdb/common/sql_identifier.hpp>
#include <duckdb/common/string_util.hpp>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/peg/keyword_helper/duckdb_keyword_helper.hpp>
#include <duckdb/parser/peg/tokenizer/parser_tokenizer.hpp>
#include <utf8proc_wrapper.hpp>

#include "base/error.h"
#include "sql/errors.h"
#include "sql/limits/statement_limits.h"
#include "sql/session.h"

namespace fulmar::sql {

using duckdb::StringUtil;
using duckdb::TokenType;

namespace {

class LimitedTokenizer final : public duckdb::ParserTokenizerBehavior {
 public:
  LimitedTokenizer(const std::string& script, duckdb::vector<Token>& found, StatementLimits& limits)
      : ParserTokenizerBehavior(script, found), limits_(limits) {}

  void PushToken(duckdb::idx_t start, duckdb::idx_t end, TokenType type, bool unterminated) override {
    ParserTokenizerBehavior::PushToken(start, end, type, unterminated);
    limits_.Check(tokens);
  }

 private:
  StatementLimits& limits_;
};

}  // namespace

std::vector<Token> Tokenize(const std::string& script) {
  duckdb::vector<Token> tokens;
  StatementLimits limits;
  LimitedTokenizer behavior(script, tokens, limits);
  try {
    duckdb::Tokenizer(duckdb::DuckDBKeywordHelper::Instance()).TokenizeInput(behavior);
  } catch (const duckdb::Exception& exception) {
    throw FromDuckDb(duckdb::ErrorData(exception));
  }
  if (!tokens.empty() && tokens.back().type == TokenType::END_OF_INPUT) tokens.pop_back();
  limits.Check(tokens);  // Punctuation and the last word come without a call of PushToken.
  return tokens;
}

std::vector<std::span<const Token>> SplitTokens(const std::vector<Token>& tokens) {
  std::vector<std::span<const Token>> statements;
  for (auto first = tokens.begin(); first != tokens.end();) {
    const auto last = std::ranges::find(first, tokens.end(), TokenType::TERMINATOR, &Token::type);
    if (last != first) statements.emplace_back(first, last);
    first = last == tokens.end() ? last : last + 1;
  }
  return statements;
}

const Token& TokenCursor::Skip() {
  if (AtEnd()) ThrowSyntaxError();
  return tokens_[next_++];
}

bool TokenCursor::Take(std::string_view words) {
  size_t position = next_;
  while (!words.empty()) {
    const std::string_view word = words.substr(0, words.find(' '));
    if (position == tokens_.size()) return false;
    const std::string& text = tokens_[position++].text;
    if (!StringUtil::CIEquals(text.data(), text.size(), word.data(), word.size())) return false;
    words.remove_prefix(std::min(words.size(), word.size() + 1));
  }
  next_ = position;
  return true;
}

void TokenCursor::Expect(std::string_view words) {
  if (!Take(words)) ThrowSyntaxError();
}

void TokenCursor::ExpectEnd() const {
  if (!AtEnd()) ThrowSyntaxError();
}

std::optional<std::string> TokenCursor::TakeName() {
  if (AtEnd()) return std::nullopt;
  const Token& token = tokens_[next_];
  if (token.type != TokenType::IDENTIFIER && token.type != TokenType::KEYWORD) return std::nullopt;
  ++next_;
  if (!token.text.starts_with('"')) return token.text;
  return StringUtil::Replace(token.text.substr(1, token.text.size() - 2), "\"\"", "\"");
}

std::string TokenCursor::ExpectName() {
  if (auto name = TakeName()) return *name;
  ThrowSyntaxError();
}

std::vector<std::string> TokenCursor::ExpectNames(std::string_view separator) {
  std::vector<std::string> names{ExpectName()};
  while (Take(separator)) names.push_back(ExpectName());
  return names;
}

std::optional<std::string> TokenCursor::TakeConstant() {
  if (AtEnd()) return std::nullopt;
  if (tokens_[next_].type == TokenType::STRING_LITERAL) {
    const auto literal = duckdb::Parser::GetBuiltinParser().ParseSingleExpression(tokens_[next_].text);
    if (literal->GetExpressionClass() != duckdb::ExpressionClass::CONSTANT) return std::nullopt;
    ++next_;
    return literal->Cast<duckdb::ConstantExpression>().GetLiteral().text;
  }
  const size_t start = next_;
  const std::string sign = Take("-") ? "-" : "";
  if (!AtEnd() && tokens_[next_].type == TokenType::NUMBER_LITERAL) return sign + Skip().text;
  next_ = start;
  return TakeName();
}

std::string TokenCursor::ExpectConstant() {
  if (auto constant = TakeConstant()) return *constant;
  ThrowSyntaxError();
}

void TokenCursor::ThrowSyntaxError() const {
  if (AtEnd()) {
    throw Error(sqlstate::kSyntaxError, "syntax error at end of input")
        .At(tokens_.back().offset + tokens_.back().length);
  }
  throw Error(sqlstate::kSyntaxError, "syntax error at or near \"{}\"", tokens_[next_].text).At(tokens_[next_].offset);
}

std::string QuoteIdentifier(std::string_view name) { return duckdb::SQLQuotedIdentifier::ToString(std::string(name)); }

std::string QuoteLiteral(std::string_view text) { return duckdb::SQLString::ToString(std::string(text)); }

void CheckEncoding(std::string_view text) {
  if (!duckdb::Utf8Proc::IsValid(text.data(), text.size())) {
    throw Error(sqlstate::kBadEncoding, "invalid byte sequence for encoding \"UTF8\"");
  }
}

std::vector<std::string_view> SplitScript(std::string_view script) {
  const std::vector<Token> tokens = Tokenize(std::string(script));
  std::vector<std::string_view> statements;
  for (const std::span<const Token> own : SplitTokens(tokens)) {
    statements.push_back(script.substr(own.front().offset, own.back().offset + own.back().length - own.front().offset));
  }
  return statements;
}

bool EndsStatement(std::string_view script) {
  try {
    const std::vector<Token> tokens = Tokenize(std::string(script));
    return !tokens.empty() && tokens.back().type == TokenType::TERMINATOR;
  } catch (const Error& error) {
    // A quote or a comment is still open. Past a limit, no more text could help.
    return error.State() != sqlstate::kSyntaxError;
  }
}

}  // namespace fulmar::sql
