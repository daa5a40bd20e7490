#include "engine/join/text_index.h"

#include <algorithm>

namespace fulmar::engine {
namespace {

using format::kBlockRows;

void HashAll(std::span<const Text> texts, const TaggedSlots& slots, uint64_t* hashes) {
  constexpr size_t kPrefetchDistance = 8;
  for (size_t i = 0; i < texts.size(); ++i) {
    if (i + kPrefetchDistance < texts.size()) texts[i + kPrefetchDistance].Prefetch();
    slots.Prefetch(hashes[i] = texts[i].Hash());
  }
}

}  // namespace

TextIndex::TextIndex(std::vector<Text> texts, const ForRanges& for_ranges)
    : texts_(std::move(texts)), slots_(texts_.size()), numbers_(texts_.size()) {
  for_ranges(texts_.size(), [this](format::RowRange rows) {
    format::BlockArray<uint64_t> hashes;
    for (size_t first = rows.begin; first < rows.end; first += kBlockRows) {
      const auto some = Texts().subspan(first, std::min(kBlockRows, rows.end - first));
      HashAll(some, slots_, hashes.data());
      for (size_t i = 0; i < some.size(); ++i) {
        const auto equals = [&](uint32_t other) { return texts_[other] == some[i]; };
        numbers_[first + i] = slots_.FindOrAddAtomically(hashes[i], static_cast<uint32_t>(first + i), equals);
      }
    }
  });
}

void TextIndex::Find(std::span<const Text> texts, uint32_t* numbers) const {
  const auto absent = static_cast<uint32_t>(texts_.size());
  format::BlockArray<uint64_t> hashes;
  HashAll(texts, slots_, hashes.data());
  // Passes with no branch, whose loads overlap, bring all that the search needs into the cache.
  for (size_t i = 0; i < texts.size() && absent > 0; ++i)
    __builtin_prefetch(&texts_[numbers[i] = slots_.Guess(hashes[i])]);
  for (size_t i = 0; i < texts.size() && absent > 0; ++i) texts_[numbers[i]].Prefetch();
  for (size_t i = 0; i < texts.size(); ++i) {
    numbers[i] = std::min(absent, slots_.Find(hashes[i], [&](uint32_t row) { return texts_[row] == texts[i]; }));
  }
}

}  // namespace fulmar::engine
