#include "format/block.h"

#include "format/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "format/block.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace fulmar::format::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The positions of the set bits of each byte.
constexpr auto kSetBits = [] {
  std::array<std::array<uint16_t, 8>, 256> table{};
  for (size_t byte = 0; byte < table.size(); ++byte) {
    size_t count = 0;
    for (uint16_t bit = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) != 0) table[byte][count++] = bit;
    }
  }
  return table;
}();

int64_t Target() { return HWY_TARGET; }

size_t CountRows(const RowMask& mask) {
  uint64_t in_all = mask.words[0];
  if (in_all == ~uint64_t{0}) {
    for (const uint64_t word : mask.words) in_all &= word;
    if (in_all == ~uint64_t{0}) return kBlockRows;
  }
  size_t count = 0;
  for (const uint64_t word : mask.words) count += hwy::PopCount(word);
  return count;
}

void ListFewRows(const RowMask& mask, uint16_t* rows) {
  for (size_t index = 0; index < RowMask::kWords; ++index) {
    // Four are always written, which spares most words a mispredicted branch.
    uint64_t word = mask.words[index];
    uint16_t* next = rows;
    rows += hwy::PopCount(word);
    do {
      for (int i = 0; i < 4; ++i, word &= word - 1)
        *next++ = static_cast<uint16_t>(index * 64 + std::countr_zero(word));
    } while (word != 0);
  }
}

void ListManyRows(const RowMask& mask, uint16_t* rows) {
  const hn::FixedTag<uint16_t, 8> tag;
  auto first = hn::Zero(tag);
  const auto* bytes = reinterpret_cast<const uint8_t*>(mask.words.data());
  for (size_t index = 0; index < kBlockRows / 8; ++index) {
    const uint8_t byte = bytes[index];
    hn::StoreU(hn::Add(first, hn::LoadU(tag, kSetBits[byte].data())), tag, rows);
    rows += hwy::PopCount(byte);
    first = hn::Add(first, hn::Set(tag, 8));
  }
}

Selection SelectRows(const RowMask& mask, uint16_t* rows) {
  const size_t count = CountRows(mask);
  if (count == kBlockRows || mask == RowMask::First(count)) return {.count = count};
  if (count < 96) {
    ListFewRows(mask, rows);
  } else {
    ListManyRows(mask, rows);
  }
  return {rows, count};
}

}  // namespace
}  // namespace fulmar::format::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fulmar::format {

HWY_EXPORT(Target);
HWY_EXPORT(CountRows);
HWY_EXPORT(SelectRows);

std::string_view SimdTarget() { return hwy::TargetName(HWY_DYNAMIC_DISPATCH(Target)()); }

size_t RowMask::Count() const { return HWY_DYNAMIC_DISPATCH(CountRows)(*this); }

void RowMask::ClearRange(size_t begin, size_t end) {
  if (begin >= end) return;
  const size_t first = begin / 64;
  const size_t last = (end - 1) / 64;
  const uint64_t from_begin = ~uint64_t{0} << (begin % 64);
  const uint64_t until_end = ~uint64_t{0} >> (63 - (end - 1) % 64);
  if (first == last) {
    words[first] &= ~(from_begin & until_end);
    return;
  }
  words[first] &= ~from_begin;
  std::fill(words.begin() + first + 1, words.begin() + last, 0);
  words[last] &= ~until_end;
}

Selection Select(const RowMask& mask, BlockArray<uint16_t>& storage) {
  return HWY_DYNAMIC_DISPATCH(SelectRows)(mask, storage.data());
}

}  // namespace fulmar::format
#endif
