#include "format/encoding.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/error.h"

namespace fulmar::format {
namespace {

constexpr std::array<std::string_view, 9> kNames = {"constant", "packed", "delta", "run_length", "dictionary",
                                                    "scaled",   "alp",    "plain", "fsst"};

}  // namespace

std::string_view EncodingName(Encoding encoding) { return kNames.at(static_cast<size_t>(encoding)); }

std::optional<Encoding> ParseEncoding(std::string_view name) {
  if (name == "auto") return std::nullopt;
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) {
    throw Error(sqlstate::kBadParameter, "unknown encoding '{}'; use auto, {}", name, fmt::join(kNames, ", "));
  }
  return static_cast<Encoding>(found - kNames.begin());
}

}  // namespace fulmar::format
