#include "server/accounts.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <algorithm>
#include <functional>

namespace fulmar::server {
namespace {

constexpr int kKeyBytes = SHA256_DIGEST_LENGTH;
constexpr size_t kSaltBytes = 16;
constexpr int kIterations = 4096;  // As in PostgreSQL.

const unsigned char* Unsigned(std::string_view bytes) { return reinterpret_cast<const unsigned char*>(bytes.data()); }
int Size(std::string_view bytes) { return static_cast<int>(bytes.size()); }

// `fill` writes the key's bytes, and says whether it could.
template <typename Fill>
std::string MakeKey(const Fill& fill) {
  std::string key(kKeyBytes, '\0');
  if (!fill(reinterpret_cast<unsigned char*>(key.data()))) throw Error(sqlstate::kInternal, "OpenSSL can't make a key");
  return key;
}

std::string Sha256(std::string_view bytes) {
  return MakeKey([&](unsigned char* out) { return SHA256(Unsigned(bytes), bytes.size(), out) != nullptr; });
}

std::string Hmac(std::string_view key, std::string_view bytes) {
  return MakeKey([&](unsigned char* out) {
    return HMAC(EVP_sha256(), key.data(), Size(key), Unsigned(bytes), bytes.size(), out, nullptr) != nullptr;
  });
}

bool EqualInConstantTime(std::string_view left, std::string_view right) {
  return left.size() == right.size() && CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

Verifier MakeVerifier(const std::string& password, const std::string& salt) {
  const std::string salted = MakeKey([&](unsigned char* out) {
    return PKCS5_PBKDF2_HMAC(password.data(), Size(password), Unsigned(salt), Size(salt), kIterations, EVP_sha256(),
                             kKeyBytes, out) == 1;
  });
  return {salt, kIterations, Sha256(Hmac(salted, "Client Key")), Hmac(salted, "Server Key")};
}

}  // namespace

bool Verifier::Accepts(std::string_view transcript, std::string_view proof) const {
  std::string client_key = Hmac(stored_key, transcript);
  if (proof.size() != client_key.size()) return false;
  std::ranges::transform(client_key, proof, client_key.begin(), std::bit_xor<char>());
  return EqualInConstantTime(Sha256(client_key), stored_key);
}

std::string Verifier::Sign(std::string_view transcript) const { return Hmac(server_key, transcript); }

Accounts::Accounts(const std::optional<std::string>& admin_password)
    : salt_key_(RandomSecret()), digest_key_(RandomSecret()) {
  if (!admin_password) return;
  administrator_ = {MakeVerifier(*admin_password, SaltOf(kAdministrator)), DigestOf(kAdministrator, *admin_password)};
}

Verifier Accounts::VerifierOf(std::string_view user) const {
  // Made for every user, so that the time is the same.
  const Verifier decoy{SaltOf(user), kIterations, RandomSecret(), RandomSecret()};
  return administrator_ && user == kAdministrator ? administrator_->verifier : decoy;
}

bool Accounts::Accepts(std::string_view user, std::string_view password) const {
  return administrator_ && EqualInConstantTime(DigestOf(user, password), administrator_->digest);
}

// A salt that changed between tries would show that there is no such user.
std::string Accounts::SaltOf(std::string_view user) const { return Hmac(salt_key_, user).substr(0, kSaltBytes); }

std::string Accounts::DigestOf(std::string_view user, std::string_view password) const {
  return Hmac(Hmac(digest_key_, user), password);
}

Error LoginFailure() { return {kBadPassword, "password authentication failed: wrong user or password"}; }

std::string RandomSecret() {
  return MakeKey([](unsigned char* out) { return RAND_bytes(out, kKeyBytes) == 1; });
}

}  // namespace fulmar::server
