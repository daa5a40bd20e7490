// A radix sort that goes from the first key to the last. Each step orders a group of rows that tie so far by at most
// 32 more bits, packed above the row's number, and leaves the runs that still tie as new groups.
//
// The rows of a group always ascend by number, so ordering whole words keeps the sort stable.
#include "table/row_order.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>

#include "format/block.h"

namespace fulmar::table {
namespace {

using format::Column;

constexpr int kRowBits = 32;
constexpr int kMaxDigitBits = 11;
// Below these sizes, comparing rows beats packing them, and comparing words beats counting them.
constexpr size_t kFewRows = 12;
constexpr size_t kFewWords = 256;
constexpr size_t kRowsBetweenPaces = size_t{1} << 18;
// A string is ordered this many bytes at a time. The word's last byte says how many there are, or that more follow.
constexpr size_t kStepBytes = 7;

uint64_t BytesWord(std::string_view text, size_t offset) {
  uint64_t bytes = 0;
  text.copy(reinterpret_cast<char*>(&bytes), kStepBytes, offset);
  return __builtin_bswap64(bytes) | std::min(text.size() - offset, kStepBytes + 1);
}

class Sorter {
 public:
  Sorter(std::span<const Column* const> keys, size_t rows, const std::function<void()>& pace)
      : keys_(keys), pace_(pace), order_(rows) {
    std::iota(order_.begin(), order_.end(), 0);
  }

  std::vector<uint32_t> Sort() && {
    if (!std::ranges::is_sorted(order_, RowLess(0))) Add({.rows = order_});
    while (!groups_.empty()) {
      const Group group = groups_.back();
      groups_.pop_back();
      Step(group);
    }
    return std::move(order_);
  }

 private:
  // Rows that tie on the keys before `key`, and on its first `offset` bytes.
  struct Group {
    std::span<uint32_t> rows;
    size_t key = 0;
    size_t offset = 0;
  };

  struct RowComparison {
    bool operator()(uint32_t left, uint32_t right) const {
      for (const Column* key : keys) {
        if (const auto order = format::Compare(*key, left, *key, right); std::is_neq(order)) return std::is_lt(order);
      }
      return left < right;
    }

    std::span<const Column* const> keys;
  };
  RowComparison RowLess(size_t first_key) const { return {keys_.subspan(first_key)}; }

  void Add(const Group& group) {
    if (group.rows.size() < 2 || group.key == keys_.size()) return;
    if (group.rows.size() > kFewRows) return groups_.push_back(group);
    std::ranges::sort(group.rows, RowLess(group.key));
    Worked(group.rows.size());
  }

  void Step(Group group) {
    const Column& column = *keys_[group.key];
    if (!column.nulls.empty() && group.offset == 0) {
      const auto nulls = std::ranges::stable_partition(group.rows, [&](uint32_t row) { return !column.IsNull(row); });
      Add({.rows = group.rows.last(nulls.size()), .key = group.key + 1});
      group.rows = group.rows.first(group.rows.size() - nulls.size());
      if (group.rows.empty()) return;
    }

    ReadWords(column, group);
    const auto [least, greatest] = std::ranges::minmax(words_);
    const int varying_bits = static_cast<int>(std::bit_width(greatest - least));
    const int bits_left = std::max(varying_bits - kRowBits, 0);
    for (size_t i = 0; i < words_.size(); ++i) words_[i] = (words_[i] - least) >> bits_left << kRowBits | group.rows[i];
    SortWords(varying_bits - bits_left);
    for (size_t i = 0; i < words_.size(); ++i) group.rows[i] = static_cast<uint32_t>(words_[i]);
    Worked(words_.size());
    AddTies(group, bits_left > 0);
  }

  void ReadWords(const Column& column, const Group& group) {
    words_.resize(group.rows.size());
    if (column.kind == format::Kind::kBytes) {
      std::ranges::transform(group.rows, words_.begin(),
                             [&](uint32_t row) { return BytesWord(column.Bytes(row), group.offset); });
    } else {
      std::ranges::transform(group.rows, words_.begin(), [&](uint32_t row) {
        return format::Distance(std::numeric_limits<int64_t>::min(), column.NumberKey(row));
      });
    }
  }

  // By the `bits` bits above the row's number.
  void SortWords(int bits) {
    if (std::ranges::is_sorted(words_)) return;
    if (words_.size() <= kFewWords) {
      std::ranges::sort(words_);
      return;
    }
    const int passes = (bits + kMaxDigitBits - 1) / kMaxDigitBits;
    const int digit_bits = (bits + passes - 1) / passes;
    const uint64_t mask = (uint64_t{1} << digit_bits) - 1;
    spare_words_.resize(words_.size());
    for (int shift = kRowBits; shift < kRowBits + bits; shift += digit_bits) {
      std::array<uint32_t, size_t{1} << kMaxDigitBits> starts{};
      for (const uint64_t word : words_) ++starts[word >> shift & mask];
      std::exclusive_scan(starts.begin(), starts.begin() + mask + 1, starts.begin(), uint32_t{0});
      for (const uint64_t word : words_) spare_words_[starts[word >> shift & mask]++] = word;
      words_.swap(spare_words_);
      Worked(words_.size());
    }
  }

  void AddTies(const Group& group, bool has_bits_left) {
    const Column& column = *keys_[group.key];
    const bool is_bytes = column.kind == format::Kind::kBytes;
    if (!has_bits_left && !is_bytes && group.key + 1 == keys_.size()) return;
    for (size_t begin = 0, end = 1; begin < words_.size(); begin = end++) {
      while (end < words_.size() && words_[end] >> kRowBits == words_[begin] >> kRowBits) ++end;
      if (end - begin == 1) continue;
      const std::span<uint32_t> rows = group.rows.subspan(begin, end - begin);
      if (has_bits_left) {
        Add({rows, group.key, group.offset});
      } else if (is_bytes && column.Bytes(rows.front()).size() > group.offset + kStepBytes) {
        Add({rows, group.key, group.offset + kStepBytes});
      } else {
        Add({.rows = rows, .key = group.key + 1});
      }
    }
  }

  void Worked(size_t rows) {
    unpaced_rows_ += rows;
    if (unpaced_rows_ < kRowsBetweenPaces) return;
    unpaced_rows_ = 0;
    pace_();
  }

  std::span<const Column* const> keys_;
  const std::function<void()>& pace_;
  std::vector<uint32_t> order_;
  std::vector<Group> groups_;
  std::vector<uint64_t> words_;
  std::vector<uint64_t> spare_words_;
  size_t unpaced_rows_ = 0;
};

}  // namespace

std::vector<uint32_t> OrderRows(std::span<const Column* const> keys, size_t rows, const std::function<void()>& pace) {
  return Sorter(keys, rows, pace).Sort();
}

}  // namespace fulmar::table
