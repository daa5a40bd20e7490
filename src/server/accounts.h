#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace fulmar::server {

inline constexpr std::string_view kAdministrator = "admin";
inline constexpr SqlState kBadPassword = "28P01";

// What a server keeps of a password for SCRAM-SHA-256 (RFC 5802 and 7677). `transcript` is the RFC's AuthMessage.
struct Verifier {
  bool Accepts(std::string_view transcript, std::string_view proof) const;
  // Shows the client that the server knows the password too.
  std::string Sign(std::string_view transcript) const;

  std::string salt;
  int iterations = 0;
  std::string stored_key;
  std::string server_key;
};

// Who may connect, by either protocol. It keeps no password, and treats an unknown user as one whose password nobody
// has. Thread-safe.
class Accounts {
 public:
  explicit Accounts(const std::optional<std::string>& admin_password);

  // If so, anyone may connect under any name, and the other calls accept nobody.
  bool IsOpen() const { return !administrator_; }

  Verifier VerifierOf(std::string_view user) const;
  // Its time tells nothing about the right user or password.
  bool Accepts(std::string_view user, std::string_view password) const;

 private:
  struct Account {
    Verifier verifier;
    // HTTP sends the password with each request, for which the verifier's iterations would be too slow.
    std::string digest;
  };

  std::string SaltOf(std::string_view user) const;
  std::string DigestOf(std::string_view user, std::string_view password) const;

  std::string salt_key_;
  std::string digest_key_;
  std::optional<Account> administrator_;
};

// The one error for a wrong user and a wrong password. It names no user, since a password may have been typed there.
Error LoginFailure();

// Bytes that nobody can guess.
std::string RandomSecret();

}  // namespace fulmar::server
