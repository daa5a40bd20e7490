#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fulmar::store {

// An environment variable, or `otherwise` if it is unset or empty.
std::string Variable(const char* name, const std::string& otherwise = "");
std::string RandomId();
std::string Base64(std::string_view bytes);
std::string EncodeCrc32c(uint32_t crc32c);
std::optional<uint32_t> DecodeCrc32c(const std::string& text);
inline bool IsPassing(int status) { return status == 408 || status == 429 || status >= 500; }

}  // namespace fulmar::store
