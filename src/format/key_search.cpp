#include "format/key_search.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "format/decode_rows.h"

namespace fulmar::format {
namespace {

// Keys that are far from evenly spread would make interpolation linear, so after these it bisects.
constexpr int kInterpolationSteps = 5;

std::strong_ordering CompareStored(const ColumnReader& stored, size_t row, const Column& key, size_t key_row) {
  if (key.kind == Kind::kBytes) {
    thread_local TextArena arena;
    arena.Clear();
    return stored.TextAt(row, arena) <=> key.Bytes(key_row);
  }
  const int64_t value = stored.Values().At(row);
  return (key.kind == Kind::kReal ? RealKey(std::bit_cast<double>(value)) : value) <=> key.NumberKey(key_row);
}

}  // namespace

KeySearch::KeySearch(std::shared_ptr<const TabletReader> tablet, std::span<const ColumnId> key, bool prefers_index)
    : tablet_(std::move(tablet)) {
  for (const ColumnId id : key) columns_.push_back(&tablet_->Column(id, {}));
  const ColumnReader& first = *columns_.front();
  const bool is_sorted = std::ranges::mismatch(key, tablet_->SortKey()).in1 == key.end();
  const bool is_one_integer = key.size() == 1 && first.GetKind() == Kind::kInteger;
  const uint64_t span = Distance(first.Range().low, first.Range().high);
  if (is_sorted && is_one_integer && span == first.Rows() - 1) {
    method_ = Method::kConsecutive;
    lowest_ = first.Range().low;
  } else if (is_sorted && is_one_integer && prefers_index &&
             span / RankIndex::kKeysPerByte <= first.Rows() * KeyIndex::kBytesPerRow) {
    method_ = Method::kRank;
    BuildRanks();
  } else if (is_sorted && !prefers_index) {
    method_ = is_one_integer ? Method::kInterpolation : Method::kBisection;
    bloom_words_ = first.BloomWords();
  } else {
    BuildIndex();
    bloom_words_ = index_.BloomWords();
  }
}

void KeySearch::BuildRanks() {
  const Sequence& keys = columns_.front()->Values();
  ranks_ = RankIndex(columns_.front()->Range());
  BlockArray<int64_t> decoded;
  for (size_t block = 0; block < BlockCount(keys.Size()); ++block) {
    keys.Decode(block, decoded.data());
    for (const int64_t key : std::span(decoded).first(keys.BlockSize(block))) ranks_.Add(key);
  }
}

void KeySearch::BuildIndex() {
  index_ = KeyIndex(tablet_->Rows());
  std::vector<Column> block(columns_.size());
  KeyColumns key;
  for (const Column& column : block) key.push_back(&column);
  for (size_t first = 0; first < tablet_->Rows(); first += kBlockRows) {
    const size_t rows = RowsInBlock(tablet_->Rows(), first / kBlockRows);
    std::vector<uint32_t> numbers(rows);
    std::iota(numbers.begin(), numbers.end(), first);
    for (size_t part = 0; part < block.size(); ++part) {
      block[part] = {.kind = columns_[part]->GetKind()};
      DecodeRows(*columns_[part], numbers, block[part]);
    }
    index_.PutAll(key, static_cast<uint32_t>(first), [](uint32_t /*row*/, uint32_t /*other*/) { return false; });
  }
}

std::optional<uint32_t> KeySearch::Seek(KeyRow key, uint64_t hash) const {
  if (method_ == Method::kIndex) return index_.Find(hash, [&](uint32_t row) { return HasKeyAt(row, key); });
  return method_ == Method::kBisection ? Bisect(key) : Interpolate(key.columns.front()->values[key.row]);
}

bool KeySearch::HasKeyAt(size_t row, KeyRow key) const {
  for (size_t part = 0; part < columns_.size(); ++part) {
    if (std::is_neq(CompareStored(*columns_[part], row, *key.columns[part], key.row))) return false;
  }
  return true;
}

std::optional<uint32_t> KeySearch::Interpolate(int64_t key) const {
  const ColumnReader& column = *columns_.front();
  const auto blocks = std::views::iota(uint32_t{0}, static_cast<uint32_t>(BlockCount(column.Rows())));
  const size_t block = *std::ranges::partition_point(blocks, [&](size_t at) { return column.Zone(at).high < key; });
  Interval keys = column.Zone(block);
  auto first = static_cast<uint32_t>(block * kBlockRows);
  auto last = static_cast<uint32_t>(first + RowsInBlock(column.Rows(), block) - 1);
  for (int step = 0; keys.low < key && key < keys.high && last - first > 1; ++step) {
    const double share = step < kInterpolationSteps ? static_cast<double>(Distance(keys.low, key)) /
                                                          static_cast<double>(Distance(keys.low, keys.high))
                                                    : 0.5;
    const uint32_t row = std::clamp(first + static_cast<uint32_t>(share * (last - first)), first + 1, last - 1);
    const int64_t value = column.Values().At(row);
    (value <= key ? first : last) = row;
    (value <= key ? keys.low : keys.high) = value;
  }
  if (key == keys.low) return first;
  return key == keys.high ? std::optional(last) : std::nullopt;
}

std::optional<uint32_t> KeySearch::Bisect(KeyRow key) const {
  const auto is_before = [&](size_t row) {
    for (size_t part = 0; part < columns_.size(); ++part) {
      const auto order = CompareStored(*columns_[part], row, *key.columns[part], key.row);
      if (std::is_neq(order)) return std::is_lt(order);
    }
    return false;
  };
  const auto rows = std::views::iota(uint32_t{0}, static_cast<uint32_t>(tablet_->Rows()));
  if (is_before(rows.back())) return std::nullopt;
  const uint32_t row = *std::ranges::partition_point(rows, is_before);
  return HasKeyAt(row, key) ? std::optional(row) : std::nullopt;
}

}  // namespace fulmar::format
