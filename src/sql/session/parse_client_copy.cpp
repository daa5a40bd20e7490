#include <duckdb/common/string_util.hpp>
#include <set>

#include "sql/session/parse.h"

namespace fulmar::sql {
namespace {

using duckdb::StringUtil;
using Format = ClientCopy::Format;

std::string JoinQuoted(const std::vector<std::string>& names, std::string_view separator) {
  std::string joined;
  for (const std::string& name : names) {
    if (!joined.empty()) joined += separator;
    joined += QuoteIdentifier(name);
  }
  return joined;
}

// Reads the options in either of PostgreSQL's forms: a list in parentheses, or the older run of keywords.
class OptionReader {
 public:
  OptionReader(TokenCursor& tokens, ClientCopy& copy) : tokens_(tokens), copy_(copy) {}

  void Read() {
    tokens_.Take("WITH");
    if (tokens_.Take("(")) {
      do {
        ReadOption(StringUtil::Lower(tokens_.ExpectName()), /*in_list=*/true);
      } while (tokens_.Take(","));
      tokens_.Expect(")");
    }
    while (!tokens_.AtEnd()) ReadKeyword();
    FillDefaults();
    Check();
  }

 private:
  void ReadKeyword() {
    if (tokens_.Take("BINARY")) {
      copy_.format = Format::kBinary;
    } else if (tokens_.Take("CSV")) {
      copy_.format = Format::kCsv;
    } else if (tokens_.Take("FORCE QUOTE")) {
      ReadOption("force_quote", /*in_list=*/false);
    } else if (tokens_.Take("FORCE NOT NULL")) {
      ReadOption("force_not_null", /*in_list=*/false);
    } else {
      const std::string name = StringUtil::Lower(tokens_.ExpectName());
      tokens_.Take("AS");
      ReadOption(name, /*in_list=*/false);
    }
  }

  void ReadOption(const std::string& name, bool in_list) {
    if (!given_.insert(name).second) throw Error(sqlstate::kSyntaxError, "COPY option \"{}\" is given twice", name);
    if (name == "format") {
      copy_.format = ReadFormat();
    } else if (name == "header") {
      copy_.header = !in_list || ReadBoolean(name);
    } else if (name == "freeze") {
      if (in_list) ReadBoolean(name);  // A hint about PostgreSQL's own storage.
    } else if (name == "delimiter") {
      copy_.delimiter = ReadCharacter(name);
    } else if (name == "quote") {
      copy_.quote = ReadCharacter(name);
    } else if (name == "escape") {
      copy_.escape = ReadCharacter(name);
    } else if (name == "null") {
      copy_.null = tokens_.ExpectConstant();
    } else if (name == "force_quote") {
      copy_.force_quote = ReadColumns(in_list);
    } else if (name == "force_not_null") {
      copy_.force_not_null = ReadColumns(in_list);
    } else if (name == "encoding") {
      const std::string encoding = StringUtil::Lower(tokens_.ExpectConstant());
      if (encoding != "utf8" && encoding != "utf-8") throw Error(sqlstate::kUnsupported, "COPY takes only UTF8");
    } else {
      throw Error(sqlstate::kUnsupported, "COPY option \"{}\" is not supported with STDIN or STDOUT", name);
    }
  }

  Format ReadFormat() {
    const std::string format = StringUtil::Lower(tokens_.ExpectConstant());
    if (format == "text") return Format::kText;
    if (format == "csv") return Format::kCsv;
    if (format == "binary") return Format::kBinary;
    throw Error(sqlstate::kBadParameter, "COPY format \"{}\" is not one of text, csv and binary", format);
  }

  bool ReadBoolean(const std::string& name) {
    const std::string value = StringUtil::Lower(tokens_.TakeConstant().value_or("true"));
    if (value == "true" || value == "on" || value == "1") return true;
    if (value == "false" || value == "off" || value == "0") return false;
    throw Error(sqlstate::kBadParameter, "COPY option \"{}\" requires a Boolean value", name);
  }

  char ReadCharacter(const std::string& name) {
    const std::string value = tokens_.ExpectConstant();
    if (value.size() != 1 || value == "\n" || value == "\r") {
      throw Error(sqlstate::kBadParameter, "COPY {} must be a single one-byte character, and not a newline", name);
    }
    return value.front();
  }

  ClientCopy::ColumnSet ReadColumns(bool in_list) {
    if (tokens_.Take("*")) return {.all = true};
    if (in_list) tokens_.Expect("(");
    ClientCopy::ColumnSet columns{.names = tokens_.ExpectNames()};
    if (in_list) tokens_.Expect(")");
    return columns;
  }

  void FillDefaults() {
    if (copy_.format != Format::kCsv) return;
    if (!given_.contains("delimiter")) copy_.delimiter = ',';
    if (!given_.contains("null")) copy_.null.clear();
    if (!given_.contains("escape")) copy_.escape = copy_.quote;
  }

  void Forbid(std::initializer_list<const char*> options, std::string_view where) const {
    for (const char* option : options) {
      if (given_.contains(option)) {
        throw Error(sqlstate::kUnsupported, "COPY option \"{}\" can't be used {}", option, where);
      }
    }
  }

  void Check() const {
    if (copy_.format != Format::kCsv) Forbid({"quote", "escape", "force_quote", "force_not_null"}, "without CSV");
    if (copy_.format == Format::kBinary) Forbid({"delimiter", "null", "header"}, "in binary format");
    Forbid({copy_.direction == ClientCopy::Direction::kIn ? "force_quote" : "force_not_null"}, "in this direction");

    // In text format, these characters mean something after a backslash.
    constexpr std::string_view kEscapes = "\\.abcdefghijklmnopqrstuvwxyz0123456789";
    const bool is_csv = copy_.format == Format::kCsv;
    if (is_csv ? copy_.delimiter == copy_.quote : kEscapes.find(copy_.delimiter) != std::string_view::npos) {
      throw Error(sqlstate::kBadParameter, "COPY delimiter cannot be \"{}\"", copy_.delimiter);
    }
    if (copy_.null.find_first_of(std::string{'\r', '\n', copy_.delimiter, is_csv ? copy_.quote : '\n'}) !=
        std::string::npos) {
      throw Error(sqlstate::kBadParameter, "COPY null text cannot hold a newline, the delimiter or the quote");
    }
  }

  TokenCursor& tokens_;
  ClientCopy& copy_;
  std::set<std::string> given_;
};

// Steps past what is inside a parenthesis that has been opened, and returns the one that closes it.
const Token& SkipToClosingParenthesis(TokenCursor& tokens) {
  for (int depth = 1;;) {
    const Token& token = tokens.Skip();
    if (token.text == "(") ++depth;
    if (token.text == ")" && --depth == 0) return token;
  }
}

bool NamesClient(TokenCursor tokens) {
  while (!tokens.AtEnd()) {
    if (tokens.Take("FROM")) return tokens.Take("STDIN");
    if (tokens.Take("TO")) return tokens.Take("STDOUT");
    if (tokens.Skip().text == "(") SkipToClosingParenthesis(tokens);
  }
  return false;
}

Action ParseQuerySource(duckdb::ClientContext& context, const std::string& script, TokenCursor& tokens,
                        ClientCopy& copy) {
  const size_t begin = tokens.Skip().offset + 1;
  const size_t end = SkipToClosingParenthesis(tokens).offset;
  tokens.Expect("TO STDOUT");
  copy.direction = ClientCopy::Direction::kOut;
  action::Query query = ParseQuery(context, script.substr(begin, end - begin), begin);
  if (DataCommandName(*query.tree).empty()) throw Error(sqlstate::kSyntaxError, "COPY needs a query").At(begin);
  return query;
}

Action ParseTableSource(duckdb::ClientContext& context, TokenCursor& tokens, ClientCopy& copy) {
  const std::vector<std::string> name = tokens.ExpectNames(".");
  copy.table = name.back();
  action::CopyIn source{.table = JoinQuoted(name, ".")};
  if (tokens.Take("(")) {
    source.columns = JoinQuoted(tokens.ExpectNames(), ", ");
    tokens.Expect(")");
  }
  if (tokens.Take("FROM STDIN")) return source;
  tokens.Expect("TO STDOUT");
  copy.direction = ClientCopy::Direction::kOut;
  return ParseQuery(context,
                    fmt::format("SELECT {} FROM {}", source.columns.empty() ? "*" : source.columns, source.table));
}

}  // namespace

std::optional<ParsedStatement> ParseClientCopy(duckdb::ClientContext& context, const std::string& script,
                                               TokenCursor tokens) {
  if (!tokens.Take("COPY") || !NamesClient(tokens)) return std::nullopt;
  ParsedStatement statement;
  statement.command = "COPY";
  ClientCopy& copy = statement.copy.emplace();
  if (tokens.Take("BINARY")) copy.format = Format::kBinary;
  statement.action = TokenCursor(tokens).Take("(") ? ParseQuerySource(context, script, tokens, copy)
                                                   : ParseTableSource(context, tokens, copy);
  OptionReader(tokens, copy).Read();
  return statement;
}

}  // namespace fulmar::sql
