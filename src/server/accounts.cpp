#include "server/accounts.h"

#include "base/cut.h"
#include "base/letter_case.h"
#include "base/log_fields.h"
#include "base/wall_clock.h"
#include "sql/access/rights.h"
#include "sql/load/spelling.h"
#include "store/http/digests.h"
#include "table/tables.h"

namespace fulmar::server {
namespace {

namespace access = sql::access;
using access::Verifier;

constexpr unsigned kMostFailures = 30;
constexpr std::chrono::minutes kFailuresLast{1};
// Of each of the two memories.
constexpr size_t kMostRemembered = 100'000;

std::pair<std::string, std::string> FailureKey(std::string_view user, std::string_view client) {
  return {access::Sha256(AsciiLower(user)), std::string(client)};
}

access::Rights RightsOf(sql::Database& database, const Identity& identity) {
  return identity.user_id == 0 ? access::Rights() : access::Rights(*database.Tables().Fresh(), identity.user_id);
}

}  // namespace

Accounts::Accounts(sql::Database& database, const ServerOptions& options)
    : database_(database),
      is_on_loopback_(IsLoopback(options.listen)),
      administrator_(options.admin_password ? std::optional(Verifier::Of(*options.admin_password)) : std::nullopt) {}

bool Accounts::IsOpen() const {
  return is_on_loopback_ && !administrator_ && !access::HasUsers(*database_.Tables().Latest());
}

Account Accounts::Find(std::string_view user, std::string_view client) {
  RequireFewFailures(user, client);
  const std::string lowered = AsciiLower(user);
  if (administrator_ && lowered == kAdministrator) return {{lowered}, *administrator_};
  std::optional<access::Principal> stored = access::Principal::Find(*database_.Tables().Fresh(), user);
  if (stored && stored->is_user && stored->password) return {{stored->name, stored->id}, std::move(*stored->password)};
  // A salt that changed between tries would show that there is no such user.
  return {{lowered, UINT64_MAX},
          {.salt = access::Hmac(key_, lowered).substr(0, Verifier::kSaltBytes),
           .stored_key = access::RandomSecret(),
           .server_key = access::RandomSecret()}};
}

Error Accounts::Refuse(std::string_view user, std::string_view client) {
  LogEvent(LogLevel::kInfo, "login failed", {{"client", client}});
  const std::scoped_lock lock(mutex_);
  const auto key = FailureKey(user, client);
  if (failures_.size() < kMostRemembered || failures_.contains(key)) ++failures_[key];
  return LoginFailure();
}

Identity Accounts::Authenticate(std::string_view authorization, std::string_view client) {
  const auto [scheme, rest] = Cut(authorization, ' ');
  if (sql::EqualsIgnoringCase(scheme, "Bearer")) return CheckToken(sql::Trimmed(rest));
  if (!sql::EqualsIgnoringCase(scheme, "Basic")) {
    throw Error(sqlstate::kBadAuthorization, "the server needs a user and a password, or a token");
  }
  // Flight's Go client sends no padding.
  const std::string_view encoded = sql::Trimmed(rest);
  const std::string credentials = store::FromBase64(std::string(encoded).append(-encoded.size() % 4, '='));
  const auto [user, password] = Cut(credentials, ':');
  return CheckPassword(user, password, client);
}

Identity Accounts::CheckPassword(std::string_view user, std::string_view password, std::string_view client) {
  const Account account = Find(user, client);
  std::string digest = access::Hmac(key_ + account.verifier.stored_key, password);
  std::unique_lock lock(mutex_);
  if (accepted_.contains(digest)) return account.identity;
  lock.unlock();
  if (!account.verifier.AcceptsPassword(password)) throw Refuse(user, client);
  lock.lock();
  if (accepted_.size() >= kMostRemembered) accepted_.clear();
  accepted_.insert(std::move(digest));
  return account.identity;
}

// A token is too long to guess, so its failures are not counted.
Identity Accounts::CheckToken(std::string_view text) const {
  const std::optional<catalog::ObjectId> id = access::Token::UserOf(text);
  const auto user = id ? access::Principal::Find(*database_.Tables().Fresh(), *id) : std::nullopt;
  if (user && user->is_user) {
    const std::string digest = access::Sha256(text);
    for (const auto& [name, token] : user->tokens) {
      if (access::EqualInConstantTime(token.digest, digest) && NowMicroseconds() < token.expires.value_or(INT64_MAX)) {
        return {user->name, user->id};
      }
    }
  }
  throw Error(kBadPassword, "the token is wrong, or has expired or been dropped");
}

void Accounts::RequireFewFailures(std::string_view user, std::string_view client) {
  const std::scoped_lock lock(mutex_);
  if (const Clock::time_point now = Clock::now(); failures_.empty() || now - failures_began_ > kFailuresLast) {
    failures_.clear();
    failures_began_ = now;
    return;
  }
  const auto found = failures_.find(FailureKey(user, client));
  if (found == failures_.end() || found->second < kMostFailures) return;
  throw Error(kBadPassword, "{} logins of this user have failed from this address; wait a minute", kMostFailures);
}

Error LoginFailure() { return {kBadPassword, "password authentication failed: wrong user or password"}; }

void RequireAdministrator(sql::Database& database, const Identity& identity, std::string_view deed) {
  RightsOf(database, identity).RequireAdministrator(deed);
}

void RequireReaderOfAll(sql::Database& database, const Identity& identity) {
  RightsOf(database, identity).Require(access::Privilege::kRead, {});
}

}  // namespace fulmar::server
