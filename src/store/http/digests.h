#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

// Checksums as stores write them in headers.
namespace fulmar::store {

std::string Base64(std::string_view bytes);
// Empty unless `text` is in that form.
std::string FromBase64(std::string_view text);
std::string Hex(std::string_view bytes);
std::string FromHex(std::string_view text);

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
