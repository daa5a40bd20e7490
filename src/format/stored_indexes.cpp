#include "format/stored_indexes.h"

#include <algorithm>

#include "format/inverted_index.h"

namespace fulmar::format {
namespace {

// Whether holds(leaf, its path) for each column at or below this one that is no list or struct.
template <typename Predicate>
bool AllLeaves(const ColumnReader& column, ColumnPath path, const Predicate& holds) {
  if (column.GetKind() != Kind::kList && column.GetKind() != Kind::kStruct) return holds(column, path);
  path.push_back(0);
  for (const ColumnReader& child : column.Children()) {
    if (!AllLeaves(child, path, holds)) return false;
    ++path.back();
  }
  return true;
}

uint64_t LeafBytes(const ColumnReader& leaf, IndexMethod method) {
  if (method == IndexMethod::kBloom) return leaf.BloomBytes();
  return leaf.Inverted() != nullptr ? leaf.Inverted()->StoredBytes() : 0;
}

}  // namespace

std::optional<uint64_t> IndexBytes(const ColumnReader& column, const IndexSpec& index) {
  uint64_t total = 0;
  const auto add = [&](const ColumnReader& leaf, const ColumnPath& /*path*/) {
    const uint64_t bytes = LeafBytes(leaf, index.method);
    total += bytes;
    return bytes > 0;
  };
  return AllLeaves(column.Descendant(index.path), index.path, add) ? std::optional(total) : std::nullopt;
}

bool IsIndexedAs(const ColumnReader& column, std::span<const IndexSpec> indexes) {
  return AllLeaves(column, {}, [&](const ColumnReader& leaf, const ColumnPath& path) {
    const auto is_wanted = [&](IndexMethod method) {
      return std::ranges::any_of(indexes,
                                 [&](const IndexSpec& index) { return index.method == method && index.Covers(path); });
    };
    return is_wanted(IndexMethod::kInverted) == (leaf.Inverted() != nullptr) &&
           (!is_wanted(IndexMethod::kBloom) || leaf.BloomBytes() > 0);
  });
}

}  // namespace fulmar::format
