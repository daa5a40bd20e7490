#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

// Checksums, numbers and tokens as stores write them in headers and messages.
namespace fulmar::store {

std::string Base64(std::string_view bytes);
// Empty unless `text` is in that form.
std::string FromBase64(std::string_view text);
// With '-' and '_' for '+' and '/', and no padding.
std::string Base64Url(std::string_view bytes);
std::string FromBase64Url(std::string text);
std::string Hex(std::string_view bytes);
std::string FromHex(std::string_view text);

// The last `size` bytes of `value`, the highest first.
std::string BigEndian(uint64_t value, size_t size);
uint64_t FromBigEndian(std::string_view bytes);

// Big-endian, in base64.
std::string EncodeCrc(uint32_t crc);
std::string EncodeCrc(uint64_t crc);
// Nothing unless `text` is four bytes in that form.
std::optional<uint32_t> DecodeCrc32(std::string_view text);

class Md5 {
 public:
  Md5();
  Md5& Add(std::string_view bytes);
  // The 16 bytes. It then starts anew.
  std::string Finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace fulmar::store
