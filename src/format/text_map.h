#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "format/hash.h"

namespace fulmar::format {

struct TextHash {
  using is_transparent = void;  // NOLINT(readability-identifier-naming): the standard library's name.
  size_t operator()(std::string_view text) const { return HashBytes(text); }
};

// It can be searched with a string_view, and no copy.
template <typename Value>
using TextMap = std::unordered_map<std::string, Value, TextHash, std::equal_to<>>;

}  // namespace fulmar::format
