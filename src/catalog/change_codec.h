#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "catalog/commit.h"

// The stored form of a change, which every MetadataStore shares. docs/internals/writes.md describes it.
namespace fulmar::catalog {

// Raised whenever a release stores something that earlier ones would misread.
inline constexpr int kCatalogVersion = 2;

std::string EncodeChange(const Change& change);
// Nothing when the bytes are damaged.
std::optional<Change> DecodeChange(std::string_view bytes);

// Nothing for another kind of change, either.
template <typename Kind>
std::optional<Kind> DecodeChangeAs(std::string_view bytes) {
  std::optional<Change> change = DecodeChange(bytes);
  Kind* decoded = change ? std::get_if<Kind>(&*change) : nullptr;
  if (decoded == nullptr) return std::nullopt;
  return std::move(*decoded);
}

}  // namespace fulmar::catalog
