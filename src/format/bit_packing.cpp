#include "format/bit_packing.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "format/bit_packing.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace fulmar::format::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<uint32_t, kLanes>;
using Vector = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr size_t kStep = hn::MaxLanes(kTag);

// Hardware prefetchers stop at each page of a mapped file; this carries on into the blocks that follow. It
// fills only the second cache, which can wait for more lines at once.
constexpr size_t kPrefetchWords = 2048;
constexpr int kSecondCache = 2;

constexpr auto kLaneBits = [] {
  std::array<uint32_t, kLanes> bits{};
  for (size_t lane = 0; lane < kLanes; ++lane) bits[lane] = uint32_t{1} << lane;
  return bits;
}();

// Calls visit(group, lane, numbers) for the numbers from group * kLanes + lane on, and finish(group) after each group.
template <typename Visit, typename Finish>
HWY_INLINE void ForEachVector(PackedBits packed, Visit visit, Finish finish) {
  const Vector low_bits = hn::Set(kTag, static_cast<uint32_t>((uint64_t{1} << packed.width) - 1));
  const size_t groups = (packed.count + kLanes - 1) / kLanes;
  for (size_t group = 0, bit = 0; group < groups; ++group, bit += packed.width) {
    const uint32_t* words = packed.words + bit / 32 * kLanes;
    const int shift = static_cast<int>(bit % 32);
    __builtin_prefetch(words + kPrefetchWords, 0, kSecondCache);
    __builtin_prefetch(words + kPrefetchWords + kLanes / 2, 0, kSecondCache);
    if (shift + packed.width <= 32) {
      HWY_UNROLL(8)
      for (size_t lane = 0; lane < kLanes; lane += kStep) {
        visit(group, lane, hn::And(hn::ShiftRightSame(hn::LoadU(kTag, words + lane), shift), low_bits));
      }
    } else {
      HWY_UNROLL(8)
      for (size_t lane = 0; lane < kLanes; lane += kStep) {
        const Vector low = hn::ShiftRightSame(hn::LoadU(kTag, words + lane), shift);
        const Vector high = hn::ShiftLeftSame(hn::LoadU(kTag, words + kLanes + lane), 32 - shift);
        visit(group, lane, hn::And(hn::Or(low, high), low_bits));
      }
    }
    finish(group);
  }
}

template <typename Visit>
HWY_INLINE void ForEachVector(PackedBits packed, Visit visit) {
  ForEachVector(packed, visit, [](size_t) {});
}

void PackBits(const int64_t* values, size_t count, int64_t base, unsigned shift, unsigned width, uint32_t* words) {
  BlockArray<uint32_t> numbers;
  for (size_t i = 0; i < count; ++i) numbers[i] = static_cast<uint32_t>(Distance(base, values[i]) >> shift);
  std::fill_n(numbers.begin() + count, kLanes, 0);
  for (size_t first = 0, bit = 0; first < count; first += kLanes, bit += width) {
    uint32_t* HWY_RESTRICT target = words + bit / 32 * kLanes;
    const size_t offset = bit % 32;
    for (size_t lane = 0; lane < kLanes; ++lane) target[lane] |= numbers[first + lane] << offset;
    if (offset + width <= 32) continue;
    for (size_t lane = 0; lane < kLanes; ++lane) target[kLanes + lane] = numbers[first + lane] >> (32 - offset);
  }
}

void UnpackNarrow(PackedBits packed, uint32_t base, uint32_t* out) {
  const Vector bases = hn::Set(kTag, base);
  ForEachVector(packed, [&](size_t group, size_t lane, Vector numbers)
                            HWY_ATTR { hn::StoreU(hn::Add(numbers, bases), kTag, out + group * kLanes + lane); });
}

void UnpackWide(PackedBits packed, int64_t base, int64_t* out) {
  const hn::Repartition<uint64_t, Tag> wide;
  const auto bases = hn::Set(wide, static_cast<uint64_t>(base));
  ForEachVector(packed, [&](size_t group, size_t lane, Vector numbers) HWY_ATTR {
    auto* target = reinterpret_cast<uint64_t*>(out) + group * kLanes + lane;
    hn::StoreU(hn::Add(hn::PromoteLowerTo(wide, numbers), bases), wide, target);
    hn::StoreU(hn::Add(hn::PromoteUpperTo(wide, numbers), bases), wide, target + kStep / 2);
  });
}

void AddUpper(PackedBits packed, int64_t* out) {
  BlockArray<uint32_t> upper;
  UnpackNarrow(packed, 0, upper.data());
  for (size_t i = 0; i < packed.count; ++i) out[i] = Advance(out[i], uint64_t{upper[i]} << 32);
}

void KeepPacked(PackedBits packed, uint32_t low, uint32_t high, RowMask& mask) {
  // Moving the range to the bottom of the signed numbers makes the test one subtraction and one signed comparison.
  constexpr uint32_t kSign = uint32_t{1} << 31;
  const hn::RebindToSigned<Tag> signed_tag;
  const Vector origin = hn::Set(kTag, low ^ kSign);
  const auto limit = hn::Set(signed_tag, static_cast<int32_t>((high - low) ^ kSign));
  std::array<uint32_t, kBlockRows / kLanes> outside{};
  uint32_t bits = 0;
  ForEachVector(
      packed,
      [&](size_t, size_t lane, Vector numbers) HWY_ATTR {
        const auto above = hn::Gt(hn::BitCast(signed_tag, hn::Sub(numbers, origin)), limit);
        bits |= static_cast<uint32_t>(hn::BitsFromMask(signed_tag, above)) << lane;
      },
      [&](size_t group) HWY_ATTR {
        outside[group] = bits;
        bits = 0;
      });
  mask -= std::bit_cast<RowMask>(outside);
}

template <bool kMasked, bool kSplit>
uint64_t SumLanes(PackedBits packed, const RowMask* mask) {
  Vector low = hn::Zero(kTag);
  Vector high = hn::Zero(kTag);
  ForEachVector(packed, [&](size_t group, size_t lane, Vector numbers) HWY_ATTR {
    if constexpr (kMasked) {
      uint32_t bits = 0;
      std::memcpy(&bits, reinterpret_cast<const char*>(mask) + group * sizeof(bits), sizeof(bits));
      numbers = hn::IfThenElseZero(hn::TestBit(hn::Set(kTag, bits), hn::LoadU(kTag, &kLaneBits[lane])), numbers);
    }
    if constexpr (kSplit) {
      high = hn::Add(high, hn::ShiftRight<16>(numbers));
      numbers = hn::And(numbers, hn::Set(kTag, 0xFFFF));
    }
    low = hn::Add(low, numbers);
  });
  return hn::ReduceSum(kTag, low) + (uint64_t{hn::ReduceSum(kTag, high)} << 16);
}

uint64_t SumBits(PackedBits packed, const RowMask* mask) {
  // A block's sum of wider numbers can exceed 32 bits, so their halves are summed apart.
  if (packed.width + std::countr_zero(kBlockRows) <= 32) {
    return mask != nullptr ? SumLanes<true, false>(packed, mask) : SumLanes<false, false>(packed, mask);
  }
  return mask != nullptr ? SumLanes<true, true>(packed, mask) : SumLanes<false, true>(packed, mask);
}

}  // namespace
}  // namespace fulmar::format::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace fulmar::format {

HWY_EXPORT(PackBits);
HWY_EXPORT(UnpackNarrow);
HWY_EXPORT(UnpackWide);
HWY_EXPORT(AddUpper);
HWY_EXPORT(KeepPacked);
HWY_EXPORT(SumBits);

void Pack(const int64_t* values, size_t count, int64_t base, unsigned shift, unsigned width, uint32_t* words) {
  HWY_DYNAMIC_DISPATCH(PackBits)(values, count, base, shift, width, words);
}

void Unpack(PackedBits packed, uint32_t base, uint32_t* out) { HWY_DYNAMIC_DISPATCH(UnpackNarrow)(packed, base, out); }

void Unpack(PackedBits packed, int64_t base, int64_t* out) { HWY_DYNAMIC_DISPATCH(UnpackWide)(packed, base, out); }

void AddUpperHalves(PackedBits packed, int64_t* out) { HWY_DYNAMIC_DISPATCH(AddUpper)(packed, out); }

void KeepBetween(PackedBits packed, uint32_t low, uint32_t high, RowMask& mask) {
  HWY_DYNAMIC_DISPATCH(KeepPacked)(packed, low, high, mask);
}

uint64_t SumPacked(PackedBits packed, const RowMask* mask) { return HWY_DYNAMIC_DISPATCH(SumBits)(packed, mask); }

}  // namespace fulmar::format
#endif
