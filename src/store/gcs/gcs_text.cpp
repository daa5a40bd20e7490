#include "store/gcs/gcs_text.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>
#include <cstdlib>
#include <random>

namespace fulmar::store {

std::string Variable(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

std::string RandomId() {
  thread_local std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

std::string Base64(std::string_view bytes) {
  std::string text(((bytes.size() + 2) / 3 * 4) + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size())));
  return text;
}

std::string EncodeCrc32c(uint32_t crc32c) {
  const uint32_t big_endian = __builtin_bswap32(crc32c);
  return Base64({reinterpret_cast<const char*>(&big_endian), sizeof big_endian});
}

std::optional<uint32_t> DecodeCrc32c(const std::string& text) {
  std::array<uint32_t, 2> words{};
  if (text.size() != 8 || EVP_DecodeBlock(reinterpret_cast<unsigned char*>(words.data()),
                                          reinterpret_cast<const unsigned char*>(text.data()), 8) < 0) {
    return std::nullopt;
  }
  return __builtin_bswap32(words[0]);
}

}  // namespace fulmar::store
