#include <duckdb/common/types/interval.hpp>

#include "sql/access/statements.h"

namespace fulmar::sql::access {
namespace {

using Scope = ChangePrivileges::Scope;

// Neither error quotes the password.
std::optional<Verifier> ExpectPassword(TokenCursor& tokens) {
  if (tokens.Take("NULL")) return std::nullopt;
  const sql::Token token = TokenCursor(tokens).Skip();
  if (token.type != duckdb::TokenType::STRING_LITERAL) {
    throw Error(sqlstate::kSyntaxError, "a password goes in single quotes").At(token.offset);
  }
  const std::string text = tokens.ExpectConstant();
  const std::optional<Verifier> hashed = Verifier::Parse(text);
  return hashed ? *hashed : Verifier::Of(text);
}

bool TakeOption(TokenCursor& tokens, PrincipalOptions& options) {
  if (tokens.Take("PASSWORD") || tokens.Take("ENCRYPTED PASSWORD")) {
    options.password.emplace(ExpectPassword(tokens));
  } else if (const bool logs_in = tokens.Take("LOGIN"); logs_in || tokens.Take("NOLOGIN")) {
    options.is_user = logs_in;
  } else if (const bool is_super = tokens.Take("SUPERUSER"); is_super || tokens.Take("NOSUPERUSER")) {
    options.is_administrator = is_super;
  } else {
    return false;
  }
  return true;
}

CreatePrincipal ParseCreate(TokenCursor& tokens, bool is_user) {
  CreatePrincipal create{.if_not_exists = tokens.Take("IF NOT EXISTS"), .options = {.is_user = is_user}};
  create.name = tokens.ExpectName();
  tokens.Take("WITH");
  while (!tokens.AtEnd()) {
    if (TakeOption(tokens, create.options)) continue;
    tokens.Expect("IN ROLE");
    create.roles = tokens.ExpectNames();
  }
  return create;
}

AlterPrincipal ParseAlter(TokenCursor& tokens) {
  AlterPrincipal alter{.name = tokens.ExpectName()};
  tokens.Take("WITH");
  do {
    if (!TakeOption(tokens, alter.options)) tokens.ThrowSyntaxError();
  } while (!tokens.AtEnd());
  return alter;
}

DropPrincipals ParseDrop(TokenCursor& tokens) {
  DropPrincipals drop{.if_exists = tokens.Take("IF EXISTS")};
  drop.names = tokens.ExpectNames();
  return drop;
}

void ExpectPrivilege(TokenCursor& tokens, ChangePrivileges& change) {
  if (tokens.Take("READ") || tokens.Take("SELECT")) {
    change.privileges.insert(Privilege::kRead);
  } else if (tokens.Take("WRITE")) {
    change.privileges.insert(Privilege::kWrite);
  } else if (tokens.Take("ADMIN")) {
    change.privileges.insert(Privilege::kAdmin);
  } else if (tokens.Take("ALL PRIVILEGES") || tokens.Take("ALL")) {
    // In PostgreSQL it gives no right to drop or to grant either.
    change.privileges.insert({Privilege::kRead, Privilege::kWrite});
    if (!change.grants) change.privileges.insert(Privilege::kAdmin);
  } else {
    const sql::Token& token = tokens.Skip();
    throw Error(sqlstate::kSyntaxError,
                "there is no privilege {}; use READ, WRITE (to insert, update and delete) or ADMIN", token.text)
        .At(token.offset);
  }
}

void ExpectObjects(TokenCursor& tokens, ChangePrivileges& change) {
  if (tokens.Take("DATABASE")) {
    change.scope = Scope::kWholeDatabase;
    // There is one database, and any name reaches it.
    if (!TokenCursor(tokens).Take("TO") && !TokenCursor(tokens).Take("FROM")) tokens.ExpectName();
    return;
  }
  if (tokens.Take("SCHEMA")) {
    change.scope = Scope::kSchemas;
  } else if (tokens.Take("ALL TABLES IN SCHEMA")) {
    change.scope = Scope::kRelationsOfSchemas;
  } else if (!tokens.Take("TABLE")) {
    tokens.Take("VIEW");
  }
  do {
    change.objects.push_back(ExpectQualifiedName(tokens));
  } while (tokens.Take(","));
}

// Whether a list of words comes next, and ends in ON.
bool ListsPrivileges(TokenCursor tokens) {
  while (!tokens.AtEnd() && !tokens.Take("TO") && !tokens.Take("FROM")) {
    if (tokens.Take("ON")) return true;
    tokens.Skip();
  }
  return false;
}

ParsedStatement ParseGrant(TokenCursor& tokens, bool grants) {
  const char* tag = grants ? "GRANT" : "REVOKE";
  const auto expect_grantees = [&] {
    tokens.Expect(grants ? "TO" : "FROM");
    return tokens.ExpectNames();
  };
  if (!ListsPrivileges(tokens)) return StatementOf(tag, ChangeRoles{grants, tokens.ExpectNames(), expect_grantees()});
  ChangePrivileges change{.grants = grants};
  do {
    ExpectPrivilege(tokens, change);
  } while (tokens.Take(","));
  tokens.Expect("ON");
  ExpectObjects(tokens, change);
  change.grantees = expect_grantees();
  return StatementOf(tag, change);
}

int64_t ExpectDuration(TokenCursor& tokens) {
  constexpr int64_t kLongest = 100 * duckdb::Interval::DAYS_PER_YEAR * duckdb::Interval::MICROS_PER_DAY;
  const std::string text = tokens.ExpectConstant();
  duckdb::interval_t interval{};
  std::string ignored;
  int64_t microseconds = 0;
  if (!duckdb::Interval::FromCString(text.data(), text.size(), interval, &ignored, /*strict=*/true) ||
      !duckdb::Interval::TryGetMicro(interval, microseconds) || microseconds <= 0 || microseconds > kLongest) {
    throw Error(sqlstate::kBadParameter, "VALID FOR takes a time such as '30 days', up to 100 years, not '{}'", text);
  }
  return microseconds;
}

ParsedStatement ParseCreateToken(TokenCursor& tokens) {
  CreateToken create{.name = tokens.ExpectName()};
  tokens.Expect("FOR");
  create.user = tokens.ExpectName();
  if (tokens.Take("VALID FOR")) create.valid_microseconds = ExpectDuration(tokens);
  ParsedStatement statement;
  statement.command = "CREATE TOKEN";
  statement.action = action::Producer{"token", [create](Connection& connection) { return Run(connection, create); }};
  return statement;
}

DropToken ParseDropToken(TokenCursor& tokens) {
  DropToken drop{.if_exists = tokens.Take("IF EXISTS")};
  drop.name = tokens.ExpectName();
  tokens.Expect("FOR");
  drop.user = tokens.ExpectName();
  return drop;
}

std::optional<ParsedStatement> ParseKnownKind(TokenCursor& tokens) {
  if (const bool is_user = tokens.Take("CREATE USER"); is_user || tokens.Take("CREATE ROLE")) {
    return StatementOf("CREATE ROLE", ParseCreate(tokens, is_user));
  }
  if (tokens.Take("ALTER USER") || tokens.Take("ALTER ROLE")) return StatementOf("ALTER ROLE", ParseAlter(tokens));
  if (tokens.Take("DROP USER") || tokens.Take("DROP ROLE")) return StatementOf("DROP ROLE", ParseDrop(tokens));
  if (const bool grants = tokens.Take("GRANT"); grants || tokens.Take("REVOKE")) return ParseGrant(tokens, grants);
  if (tokens.Take("CREATE TOKEN")) return ParseCreateToken(tokens);
  if (tokens.Take("DROP TOKEN")) return StatementOf("DROP TOKEN", ParseDropToken(tokens));
  return std::nullopt;
}

}  // namespace

std::optional<ParsedStatement> ParseStatement(duckdb::ClientContext& /*context*/, const std::string& /*script*/,
                                              TokenCursor tokens) {
  std::optional<ParsedStatement> statement = ParseKnownKind(tokens);
  if (statement) tokens.ExpectEnd();
  return statement;
}

}  // namespace fulmar::sql::access
