#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace fulmar::format {

// A value in the form in which it is compared: an integer, a real's RealKey, or bytes compared as unsigned.
using Key = std::variant<int64_t, std::string>;

// Orders doubles as SQL does: -0 equals 0, and every NaN is one value above infinity.
inline int64_t RealKey(double value) {
  if (std::isnan(value)) return std::numeric_limits<int64_t>::max();
  const auto bits = std::bit_cast<int64_t>(value);
  return bits < 0 ? std::numeric_limits<int64_t>::min() - bits : bits;
}

inline double RealFromKey(int64_t key) {
  return std::bit_cast<double>(key < 0 ? std::numeric_limits<int64_t>::min() - key : key);
}

// The keys from `low`, included, to `high`, excluded. No `high` means no upper limit.
struct KeyRange {
  Key low;
  std::optional<Key> high;

  bool operator==(const KeyRange&) const = default;
};

// The values of one column that a filter accepts. Pruning and the filter kernels share it. All keys in a set, and in
// the sets that it is combined with, are of one alternative.
struct ValueSet {
  static ValueSet Equal(const Key& key);
  static ValueSet AnyOf(std::vector<Key> keys);
  static ValueSet Below(const Key& key, bool inclusive);
  static ValueSet Above(const Key& key, bool inclusive);
  static ValueSet WithPrefix(const std::string& prefix);
  // Every value of the alternative that `like` holds, without NULL.
  static ValueSet Every(const Key& like);

  ValueSet Intersect(const ValueSet& other) const;
  ValueSet Unite(const ValueSet& other) const;
  // The values that this set lacks, without NULL.
  ValueSet Complement(const Key& like) const;

  // Whether any key in [minimum, maximum], both included, is in the set.
  bool Overlaps(const Key& minimum, const Key& maximum) const;
  bool ContainsBytes(std::string_view bytes) const;
  // The set's keys, when each of its ranges holds exactly one.
  std::optional<std::vector<Key>> Points() const;

  bool operator==(const ValueSet&) const = default;

  // Ascending, none empty, and no two touching.
  std::vector<KeyRange> ranges;
  bool accepts_null = false;
};

}  // namespace fulmar::format
