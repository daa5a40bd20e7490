#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace fulmar::format {

// The numbers are stored in tablets. docs/tablet-format.md gives each layout.
enum class Encoding : uint8_t {
  kConstant = 0,
  kPacked = 1,
  kDelta = 2,
  kRunLength = 3,
  kDictionary = 4,
  kScaled = 5,
  kAlp = 6,
  kPlain = 7,
  kFsst = 8,
};

// "constant", "packed", "delta", "run_length", "dictionary", "scaled", "alp", "plain" or "fsst".
std::string_view EncodingName(Encoding encoding);
// The encoding of that name, or nothing for "auto". Throws for any other name.
std::optional<Encoding> ParseEncoding(std::string_view name);

}  // namespace fulmar::format
