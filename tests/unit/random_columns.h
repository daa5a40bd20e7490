#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "format/block.h"
#include "format/column.h"
#include "format/value_set.h"

namespace fulmar {

// Seeded columns in the distributions that tell encodings apart.
class RandomColumns {
 public:
  explicit RandomColumns(uint64_t seed) : random_(seed) {}

  size_t Below(size_t limit) { return random_() % limit; }
  int64_t Bits(size_t width) { return width == 0 ? 0 : static_cast<int64_t>(random_() >> (64 - width)); }

  // Around the edges of lanes, words and blocks.
  size_t RowCount() {
    constexpr std::array<size_t, 12> kCounts = {1, 2, 31, 32, 33, 65, 700, 2047, 2048, 2049, 4096, 6500};
    return kCounts[Below(kCounts.size())];
  }

  format::Column Integers(size_t rows) {
    constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
    constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
    const size_t width = Below(65);
    const int64_t base = std::array{int64_t{0}, kLowest, kHighest - 1000, int64_t{-500}, Bits(64)}[Below(5)];
    const uint64_t factor = 1 + Below(1'000'000);
    const size_t run_length = 1 + Below(std::array{3, 50, 5000}[Below(3)]);
    const std::array<int64_t, 6> few = {kLowest, kHighest, 0, -1, Bits(64), Bits(width)};
    format::Column column;
    int64_t value = base;
    for (const size_t shape = Below(6); column.Rows() < rows; column.values.push_back(value)) {
      if (shape == 1) value = format::Advance(base, Bits(width));
      if (shape == 2) value = format::Advance(value, Bits(width / 2));
      if (shape == 3 && Below(run_length) == 0) value = format::Advance(base, Bits(width));
      if (shape == 4) value = few[Below(few.size())];
      if (shape == 5) value = format::Advance(base, Bits(width / 2) * factor);
    }
    return column;
  }

  format::Column Reals(size_t rows) {
    using Limits = std::numeric_limits<double>;
    constexpr std::array kSpecial = {
        Limits::quiet_NaN(), -Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity(), 0.0, -0.0,
        Limits::max(),       Limits::denorm_min()};
    const size_t shape = Below(4);
    const size_t width = 1 + Below(40);
    const double scale = std::pow(10.0, Below(6));
    const size_t special_odds = std::array{2, 100, 1'000'000}[Below(3)];
    format::Column column{.kind = format::Kind::kReal};
    while (column.Rows() < rows) {
      double value = static_cast<double>(Bits(width) - Bits(width)) / scale;
      if (shape == 1) value = static_cast<float>(value);
      if (shape == 2) value = std::bit_cast<double>(Bits(64));
      if (shape == 3) value = 2.5;
      column.values.push_back(
          std::bit_cast<int64_t>(Below(special_odds) == 0 ? kSpecial[Below(kSpecial.size())] : value));
    }
    return column;
  }

  format::Column Texts(size_t rows) {
    const std::array<std::string, 9> words = {"",     "a", "gull ", "petrel ", "é", "\xff\xff", std::string(1, '\0'),
                                              "skua", "ab"};
    const std::string prefix(std::array{0, 5, 40, 300}[Below(4)], Below(4) == 0 ? '\xff' : 'p');
    const size_t most_words = std::array{1, 3, 12, 60}[Below(4)];
    const bool has_noise = Below(3) == 0;
    format::Column column{.kind = format::Kind::kBytes};
    while (column.Rows() < rows) {
      column.bytes += prefix;
      for (size_t count = Below(most_words + 1); count > 0; --count) column.bytes += words[Below(words.size())];
      if (has_noise) column.bytes.push_back(static_cast<char>(Below(256)));
      column.values.push_back(std::ssize(column.bytes));
    }
    return column;
  }

  format::Column Leaf(format::Kind kind, size_t rows) {
    return WithNulls(kind == format::Kind::kBytes  ? Texts(rows)
                     : kind == format::Kind::kReal ? Reals(rows)
                                                   : Integers(rows));
  }

  // None, few, most or all of the rows.
  format::Column WithNulls(const format::Column& source) {
    const size_t percent = std::array{0, 0, 0, 5, 5, 90, 100}[Below(7)];
    const format::Column null{.kind = source.kind, .values = {0}, .nulls = {1}};
    format::Column column = source.EmptyCopy();
    for (size_t row = 0; row < source.Rows(); ++row) {
      Below(100) < percent ? column.Append(null, 0, 1) : column.Append(source, row, row + 1);
    }
    return column;
  }

  format::RowMask Mask(size_t rows) {
    const size_t per_thousand = std::array{0, 3, 15, 60, 500, 990, 1000}[Below(7)];
    format::RowMask mask;
    for (size_t row = 0; row < rows; ++row) {
      if (Below(1000) < per_thousand) mask.Set(row);
    }
    return mask;
  }

  static format::Key KeyAt(const format::Column& column, size_t row) {
    if (column.kind == format::Kind::kBytes) return std::string(column.Bytes(row));
    const int64_t value = column.values[row];
    return column.kind == format::Kind::kReal ? format::RealKey(std::bit_cast<double>(value)) : value;
  }

  // Points and ranges at, or just beside, values of the column.
  format::ValueSet ValuesOf(const format::Column& column) {
    const auto key = [&] {
      format::Key picked = KeyAt(column, Below(column.Rows()));
      if (Below(3) != 0) return picked;
      if (auto* text = std::get_if<std::string>(&picked)) return format::Key(text->substr(0, Below(text->size() + 1)));
      return format::Key(format::Advance(std::get<int64_t>(picked), Below(3) - 1));
    };
    std::vector<format::Key> points(std::array{0, 1, 3, 30}[Below(4)]);
    std::ranges::generate(points, key);
    format::ValueSet set = format::ValueSet::AnyOf(points);
    if (Below(2) == 0)
      set = set.Unite(
          format::ValueSet::Above(key(), Below(2) == 0).Intersect(format::ValueSet::Below(key(), Below(2) == 0)));
    if (Below(4) == 0) set = set.Complement(key());
    set.accepts_null = Below(4) == 0;
    return set;
  }

  static bool Accepts(const format::ValueSet& set, const format::Column& column, size_t row) {
    if (column.IsNull(row)) return set.accepts_null;
    const format::Key key = KeyAt(column, row);
    return std::ranges::any_of(
        set.ranges, [&](const auto& range) { return range.low <= key && (!range.high || key < *range.high); });
  }

 private:
  std::mt19937_64 random_;
};

}  // namespace fulmar
