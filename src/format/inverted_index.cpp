#include "format/inverted_index.h"

#include <roaring/roaring.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <ranges>

#include "format/hash.h"
#include "format/hash_index.h"

namespace fulmar::format {
namespace {

using Bitmap = std::unique_ptr<roaring_bitmap_t, decltype([](roaring_bitmap_t* owned) { roaring_bitmap_free(owned); })>;
using Bitset = std::unique_ptr<bitset_t, decltype([](bitset_t* owned) { bitset_free(owned); })>;

// The posting of a key that only one row has is that row's number. No Roaring bitmap is this short.
constexpr size_t kLoneRowBytes = sizeof(uint32_t);

template <typename T>
T* Allocated(T* pointer) {
  if (pointer == nullptr) throw std::bad_alloc();
  return pointer;
}

// A column's distinct keys, ascending, and the rows that have each.
template <typename KeyType>
struct Inversion {
  std::vector<KeyType> keys;
  // Where each key's rows end.
  std::vector<uint32_t> ends;
  std::vector<uint32_t> rows;
};

// A counting sort of the values' rows by key.
template <typename KeyAt, typename Hash>
auto Invert(const Column& column, std::span<const int64_t> row_ends, KeyAt key_at, Hash hash) {
  using KeyType = decltype(key_at(0));
  HashIndex index;
  std::vector<std::pair<KeyType, uint32_t>> distinct;
  std::vector<uint32_t> codes(column.Rows());
  // For each code, first its count and then the place of its next row.
  std::vector<uint32_t> places;
  for (size_t i = 0; i < codes.size(); ++i) {
    if (column.IsNull(i)) continue;
    const KeyType key = key_at(i);
    codes[i] = index.FindOrAdd(hash(key), [&](uint32_t code) { return distinct[code].first == key; });
    if (codes[i] == distinct.size()) {
      distinct.emplace_back(key, codes[i]);
      places.push_back(0);
    }
    ++places[codes[i]];
  }

  std::ranges::sort(distinct);
  Inversion<KeyType> inversion;
  uint32_t end = 0;
  for (const auto& [key, code] : distinct) {
    end += std::exchange(places[code], end);
    inversion.keys.push_back(key);
    inversion.ends.push_back(end);
  }
  inversion.rows.resize(end);
  uint32_t row = 0;
  for (uint32_t i = 0; i < codes.size(); ++i) {
    while (!row_ends.empty() && row_ends[row] <= i) ++row;
    if (!column.IsNull(i)) inversion.rows[places[codes[i]]++] = row_ends.empty() ? i : row;
  }
  return inversion;
}

// The rows never descend.
void AppendPosting(std::span<const uint32_t> rows, std::string& postings) {
  if (rows.front() == rows.back()) {
    postings.append(reinterpret_cast<const char*>(rows.data()), kLoneRowBytes);
    return;
  }
  const Bitmap bitmap(Allocated(roaring_bitmap_of_ptr(rows.size(), rows.data())));
  roaring_bitmap_run_optimize(bitmap.get());
  const size_t begin = postings.size();
  postings.resize(begin + roaring_bitmap_portable_size_in_bytes(bitmap.get()));
  roaring_bitmap_portable_serialize(bitmap.get(), postings.data() + begin);
}

// Keys and ends are reached one at a time, for which packed values are fastest.
Choice ForSingleReads() { return Choice{}.Inside(Encoding::kDelta); }

void WriteKeys(const std::vector<int64_t>& keys, ContainerWriter& writer) {
  WriteSequence(Profile(keys), ForSingleReads(), writer);
}

void WriteKeys(const std::vector<std::string_view>& keys, ContainerWriter& writer) {
  Column strings{.kind = Kind::kBytes};
  for (const std::string_view key : keys) strings.values.push_back(std::ssize(strings.bytes.append(key)));
  WriteStrings(std::move(strings), ForSingleReads(), writer);
}

template <typename KeyType>
void Write(const Inversion<KeyType>& inversion, ContainerWriter& writer) {
  const size_t size_before = writer.Size();
  writer.Number(inversion.keys.size());
  WriteKeys(inversion.keys, writer);
  std::string postings;
  std::vector<int64_t> ends;
  for (uint32_t begin = 0; const uint32_t end : inversion.ends) {
    AppendPosting(std::span(inversion.rows).subspan(begin, end - begin), postings);
    ends.push_back(std::ssize(postings));
    begin = end;
  }
  WriteSequence(Profile(ends), ForSingleReads(), writer);
  writer.Array<char>(postings);
  writer.Number(writer.Size() - size_before);
}

// False unless the bytes are a sound posting.
bool AddPosting(std::span<const char> posting, roaring_bitmap_t& rows) {
  if (posting.size() == kLoneRowBytes) {
    uint32_t row = 0;
    std::memcpy(&row, posting.data(), sizeof(row));
    roaring_bitmap_add(&rows, row);
    return true;
  }
  const Bitmap bitmap(roaring_bitmap_portable_deserialize_safe(posting.data(), posting.size()));
  if (bitmap == nullptr || !roaring_bitmap_internal_validate(bitmap.get(), nullptr)) return false;
  roaring_bitmap_or_inplace(&rows, bitmap.get());
  return true;
}

std::vector<RowMask> ToMasks(const roaring_bitmap_t& found, size_t rows) {
  std::vector<RowMask> masks(BlockCount(rows));
  if (roaring_bitmap_get_cardinality(&found) <= masks.size() * RowMask::kWords / 4) {
    const auto add = [](uint32_t row, void* target) {
      static_cast<RowMask*>(target)[row / kBlockRows].Set(row % kBlockRows);
      return true;
    };
    roaring_iterate(&found, add, masks.data());
    return masks;
  }
  const Bitset bits(Allocated(bitset_create()));
  if (!roaring_bitmap_to_bitset(&found, bits.get())) throw std::bad_alloc();
  const std::span words(bits->array, std::min(bits->arraysize, masks.size() * RowMask::kWords));
  for (size_t first = 0; first < words.size(); first += RowMask::kWords) {
    std::ranges::copy(words.subspan(first, std::min(RowMask::kWords, words.size() - first)),
                      masks[first / RowMask::kWords].words.begin());
  }
  return masks;
}

// For a range that has an end.
size_t MostKeysIn(const KeyRange& range, size_t keys) {
  const auto* low = std::get_if<int64_t>(&range.low);
  return low != nullptr ? std::min<uint64_t>(keys, Distance(*low, std::get<int64_t>(*range.high))) : keys;
}

}  // namespace

InvertedIndex::InvertedIndex(FooterCursor& footer, Kind kind)
    : container_(footer.Source()), key_count_(footer.Number()) {
  if (kind == Kind::kBytes) {
    strings_ = std::make_unique<StoredStrings>(footer, key_count_);
  } else {
    numbers_ = Sequence::Open(footer, key_count_);
  }
  ends_ = Sequence::Open(footer, key_count_);
  postings_ = footer.Array<char>();
  stored_bytes_ = footer.Number();
}

size_t InvertedIndex::Rank(const Key& key, size_t least, size_t most) const {
  TextArena arena;
  const auto is_below = [&](uint32_t place) {
    if (numbers_ != nullptr) return numbers_->At(place) < std::get<int64_t>(key);
    arena.Clear();
    return strings_->At(place, arena) < std::get<std::string>(key);
  };
  const auto places = std::views::iota(static_cast<uint32_t>(least), static_cast<uint32_t>(most));
  return least + (std::ranges::partition_point(places, is_below) - places.begin());
}

std::optional<std::vector<RowMask>> InvertedIndex::Find(const ValueSet& values, size_t most_keys, size_t rows) const {
  std::vector<size_t> keys;
  for (const KeyRange& range : values.ranges) {
    const size_t begin = Rank(range.low, 0, key_count_);
    const size_t end =
        range.high ? Rank(*range.high, begin, begin + MostKeysIn(range, key_count_ - begin)) : key_count_;
    if (keys.size() + (end - begin) > most_keys) return std::nullopt;
    for (size_t key = begin; key < end; ++key) keys.push_back(key);
  }
  const Bitmap found(Allocated(roaring_bitmap_create()));
  for (const size_t key : keys) {
    const int64_t begin = key == 0 ? 0 : ends_->At(key - 1);
    if (!AddPosting(postings_.Slice(begin, Distance(begin, ends_->At(key))), *found)) {
      container_.Fail("an inverted index has a malformed bitmap");
    }
  }
  if (roaring_bitmap_maximum(found.get()) >= rows) container_.Fail("an inverted index names a row that it lacks");
  return ToMasks(*found, rows);
}

void WriteInvertedIndex(const Column& column, std::span<const int64_t> row_ends, ContainerWriter& writer) {
  if (column.kind == Kind::kBytes) {
    return Write(Invert(column, row_ends, [&](size_t i) { return column.Bytes(i); }, HashBytes), writer);
  }
  Write(Invert(column, row_ends, [&](size_t i) { return column.NumberKey(i); }, HashInteger), writer);
}

}  // namespace fulmar::format
