#include "format/encodings/packed.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "format/encodings/codec.h"

namespace fulmar::format {
namespace {

using Frame = PackedSequence::Frame;

// Below this many rows, filtering and summing reach for each row instead of sweeping the block.
constexpr size_t kVerySparseRows = 40;
constexpr size_t kSumWords = 2;
// The blocks' sums are stored if they add at most one word to so many.
constexpr size_t kWordsPerSumWord = 256;
// The sum of wider distances may have wrapped.
constexpr unsigned kWidestSummed = 64 - std::countr_zero(kBlockRows);

unsigned LowerWidth(const Frame& frame) { return std::min(frame.width, 32U); }
unsigned UpperWidth(const Frame& frame) { return frame.width - LowerWidth(frame); }

size_t FrameWords(const Frame& frame, size_t rows) {
  return PackedWords(rows, LowerWidth(frame)) + PackedWords(rows, UpperWidth(frame));
}

double Cost(const Profile& profile) {
  // The last words of the lanes are half empty, on average.
  return profile.value_bits + static_cast<double>(profile.block_ranges.size() * sizeof(Frame) * 8 + kLanes * 16);
}

void WriteSums(const Profile& profile, std::span<const Frame> frames, std::span<uint32_t> words) {
  for (size_t block = 0; block < frames.size(); ++block) {
    uint64_t sum = 0;
    for (const int64_t value : profile.Block(block)) sum += Distance(frames[block].base, value);
    std::memcpy(&words[block * kSumWords], &sum, sizeof(sum));
  }
}

std::string Write(const Profile& profile, Choice /*inner*/, ContainerWriter& writer) {
  std::vector<Frame> frames;
  size_t total_words = 0;
  for (const Interval range : profile.block_ranges) {
    const Frame frame{range.low, static_cast<uint32_t>(total_words / kLanes), BitWidth(range)};
    total_words += FrameWords(frame, profile.Block(frames.size()).size());
    frames.push_back(frame);
  }
  writer.Array<Frame>(frames);
  const size_t sum_words = frames.size() * kSumWords;
  const bool has_sums = sum_words * kWordsPerSumWord <= total_words;
  const auto words = writer.NewArray<uint32_t>(total_words + (has_sums ? sum_words : 0));
  if (has_sums) WriteSums(profile, frames, words.last(sum_words));
  for (size_t block = 0; block < frames.size(); ++block) {
    const Frame& frame = frames[block];
    const auto values = profile.Block(block);
    uint32_t* lower = words.data() + frame.offset * kLanes;
    uint32_t* upper = lower + PackedWords(values.size(), LowerWidth(frame));
    if (frame.width > 0) Pack(values.data(), values.size(), frame.base, 0, LowerWidth(frame), lower);
    if (frame.width > 32) Pack(values.data(), values.size(), frame.base, 32, UpperWidth(frame), upper);
  }
  return {};
}

}  // namespace

const Codec kPackedCodec = {Encoding::kPacked, Cost, Write, OpenAs<PackedSequence>};

PackedSequence::PackedSequence(FooterCursor& footer, size_t size)
    : Sequence(size), frames_(footer.WholeArray<Frame>(BlockCount(size))), words_(footer.Array<uint32_t>()) {
  if (std::ranges::any_of(frames_, [](const Frame& frame) { return frame.width > 64; })) {
    footer.Fail("its values are wider than 64 bits");
  }
  if (frames_.empty()) return;
  const size_t end = frames_.back().offset * kLanes + FrameWords(frames_.back(), BlockSize(frames_.size() - 1));
  if (words_.Size() == end + frames_.size() * kSumWords) sums_ = end;
}

PackedSequence::Halves PackedSequence::Block(size_t block) const {
  const Frame& frame = frames_[block];
  const size_t rows = BlockSize(block);
  const uint32_t* words = words_.Slice(frame.offset * kLanes, FrameWords(frame, rows)).data();
  return {frame.base,
          {words, rows, LowerWidth(frame)},
          {words + PackedWords(rows, LowerWidth(frame)), rows, UpperWidth(frame)}};
}

int64_t PackedSequence::At(size_t index) const {
  const Halves block = Block(index / kBlockRows);
  return Advance(block.base, block.At(index % kBlockRows));
}

void PackedSequence::Prefetch(size_t index) const {
  const Frame& frame = frames_[index / kBlockRows];
  const size_t bit = index % kBlockRows / kLanes * LowerWidth(frame);
  words_.Prefetch((frame.offset + bit / 32) * kLanes + index % kLanes);
  if (bit % 32 + LowerWidth(frame) > 32) words_.Prefetch((frame.offset + bit / 32 + 1) * kLanes + index % kLanes);
}

uint64_t PackedSequence::SumBetween(size_t first, size_t last) const {
  const Halves block = Block(first / kBlockRows);
  uint64_t sum = static_cast<uint64_t>(block.base) * (last - first + 1);
  for (size_t row = first % kBlockRows; row <= last % kBlockRows; ++row) sum += block.At(row);
  return sum;
}

void PackedSequence::Decode(size_t block, int64_t* out) const {
  const Halves halves = Block(block);
  if (halves.lower.width == 0) {
    std::fill_n(out, halves.lower.count, halves.base);
    return;
  }
  Unpack(halves.lower, halves.base, out);
  if (halves.upper.width > 0) AddUpperHalves(halves.upper, out);
}

void PackedSequence::DecodeNarrow(size_t block, int64_t origin, uint32_t* out) const {
  const Halves halves = Block(block);
  const auto base = static_cast<uint32_t>(Distance(origin, halves.base));
  if (halves.lower.width == 0) {
    std::fill_n(out, halves.lower.count, base);
  } else {
    Unpack(halves.lower, base, out);
  }
}

void PackedSequence::Gather(size_t block, Selection rows, int64_t* out) const {
  const Halves halves = Block(block);
  if (rows.count < kSparseRows) {
    for (size_t i = 0; i < rows.count; ++i) out[i] = Advance(halves.base, halves.At(rows[i]));
  } else if (rows.rows == nullptr || halves.upper.width > 0) {
    DecodeAndPick(block, rows, out);
  } else {
    BlockArray<uint32_t> numbers;
    DecodeNarrow(block, halves.base, numbers.data());
    for (size_t i = 0; i < rows.count; ++i) out[i] = Advance(halves.base, numbers[rows.rows[i]]);
  }
}

Int128 PackedSequence::Sum(size_t block, const RowMask& mask) const {
  const size_t count = mask.Count();
  if (const Frame& frame = frames_[block]; sums_ && count == BlockSize(block) && frame.width <= kWidestSummed) {
    uint64_t distances = 0;
    std::memcpy(&distances, words_.Slice(*sums_ + block * kSumWords, kSumWords).data(), sizeof(distances));
    return Int128{frame.base} * count + distances;
  }
  if (count < kVerySparseRows) return Sequence::Sum(block, mask);
  const Halves halves = Block(block);
  const RowMask* rows = count == halves.lower.count ? nullptr : &mask;
  Int128 sum = Int128{halves.base} * count;
  if (halves.lower.width > 0) sum += SumPacked(halves.lower, rows);
  if (halves.upper.width > 0) sum += Int128{SumPacked(halves.upper, rows)} << 32;
  return sum;
}

BlockFilter PackedSequence::Filter(const IntegerSet& values) const {
  return [this, values](size_t block, RowMask& mask) { Keep(block, values, mask); };
}

void PackedSequence::Keep(size_t block, const IntegerSet& values, RowMask& mask) const {
  const Frame& frame = frames_[block];
  if (frame.width == 0 || frame.width > 32 || mask.Count() < kVerySparseRows) {
    return KeepDecoded(block, values, false, mask);
  }
  const uint64_t greatest =
      std::min((uint64_t{1} << frame.width) - 1, Distance(frame.base, std::numeric_limits<int64_t>::max()));
  const Interval reach{frame.base, Advance(frame.base, greatest)};
  const auto intervals = values.Overlapping(reach);
  if (intervals.size() > 2 * IntegerSet::kFewIntervals) return KeepDecoded(block, values, false, mask);
  KeepInAny(intervals, mask, [&](Interval interval, RowMask& rows) {
    KeepBetween(Block(block).lower, static_cast<uint32_t>(Distance(reach.low, std::max(interval.low, reach.low))),
                static_cast<uint32_t>(Distance(reach.low, std::min(interval.high, reach.high))), rows);
  });
}

}  // namespace fulmar::format
