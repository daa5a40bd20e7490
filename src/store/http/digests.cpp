#include "store/http/digests.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <openssl/md5.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

#include "base/error.h"

namespace fulmar::store {
namespace {

const unsigned char* Unsigned(std::string_view bytes) { return reinterpret_cast<const unsigned char*>(bytes.data()); }

}  // namespace

std::string Base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), Unsigned(bytes), static_cast<int>(bytes.size()));
  return text;
}

std::string FromBase64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()), Unsigned(text), static_cast<int>(text.size()));
  // OpenSSL gives a zero for each sign of padding.
  const int padding = text.ends_with("==") ? 2 : static_cast<int>(text.ends_with('='));
  bytes.resize(size > padding ? size - padding : 0);
  return bytes;
}

std::string Base64Url(std::string_view bytes) {
  std::string text = Base64(bytes);
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

std::string FromBase64Url(std::string text) {
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  text.resize((text.size() + 3) / 4 * 4, '=');
  return FromBase64(text);
}

std::string Hex(std::string_view bytes) {
  return fmt::format("{:02x}", fmt::join(std::span(Unsigned(bytes), bytes.size()), ""));
}

std::string FromHex(std::string_view text) {
  std::string bytes(text.size() / 2, '\0');
  for (size_t index = 0; index < bytes.size(); ++index) {
    uint8_t byte = 0;
    std::from_chars(&text[2 * index], &text[2 * index] + 2, byte, 16);
    bytes[index] = static_cast<char>(byte);
  }
  return bytes;
}

std::string BigEndian(uint64_t value, size_t size) {
  std::string bytes(size, '\0');
  for (; size > 0; value >>= 8) bytes[--size] = static_cast<char>(value);
  return bytes;
}

uint64_t FromBigEndian(std::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

std::string EncodeCrc(uint32_t crc) { return Base64(BigEndian(crc, sizeof crc)); }

std::string EncodeCrc(uint64_t crc) { return Base64(BigEndian(crc, sizeof crc)); }

std::optional<uint32_t> DecodeCrc32(std::string_view text) {
  std::array<unsigned char, 6> bytes{};
  if (text.size() != 8 || !text.ends_with("==") || EVP_DecodeBlock(bytes.data(), Unsigned(text), 8) < 0) {
    return std::nullopt;
  }
  uint32_t crc = 0;
  for (const unsigned char byte : std::span(bytes).first<4>()) crc = crc << 8 | byte;
  return crc;
}

Md5::Md5() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!context_ || EVP_DigestInit_ex(context_.get(), EVP_md5(), nullptr) != 1) {
    throw Error(sqlstate::kUnsupported, "OpenSSL offers no MD5");
  }
}

Md5& Md5::Add(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
  return *this;
}

std::string Md5::Finish() {
  std::string digest(MD5_DIGEST_LENGTH, '\0');
  EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  EVP_DigestInit_ex2(context_.get(), nullptr, nullptr);
  return digest;
}

}  // namespace fulmar::store
