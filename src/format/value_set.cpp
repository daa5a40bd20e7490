#include "format/value_set.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace fulmar::format {
namespace {

Key Lowest(const Key& like) {
  if (std::holds_alternative<int64_t>(like)) return std::numeric_limits<int64_t>::min();
  return std::string();
}

std::optional<Key> Successor(const Key& key) {
  if (const auto* bytes = std::get_if<std::string>(&key)) return *bytes + '\0';
  const int64_t number = std::get<int64_t>(key);
  if (number == std::numeric_limits<int64_t>::max()) return std::nullopt;
  return number + 1;
}

bool EndsBefore(const KeyRange& left, const KeyRange& right) {
  return left.high && (!right.high || *left.high < *right.high);
}

// Adds a range that begins at or after the beginning of the last one.
void Extend(std::vector<KeyRange>& ranges, KeyRange range) {
  if (range.high && *range.high <= range.low) return;
  if (!ranges.empty()) {
    KeyRange& last = ranges.back();
    if (!last.high || range.low <= *last.high) {
      if (EndsBefore(last, range)) last.high = std::move(range.high);
      return;
    }
  }
  ranges.push_back(std::move(range));
}

ValueSet Between(Key low, std::optional<Key> high) {
  ValueSet set;
  Extend(set.ranges, {std::move(low), std::move(high)});
  return set;
}

}  // namespace

ValueSet ValueSet::Equal(const Key& key) { return Between(key, Successor(key)); }

ValueSet ValueSet::AnyOf(std::vector<Key> keys) {
  std::ranges::sort(keys);
  ValueSet set;
  for (const Key& key : keys) Extend(set.ranges, {key, Successor(key)});
  return set;
}

ValueSet ValueSet::Below(const Key& key, bool inclusive) {
  return Between(Lowest(key), inclusive ? Successor(key) : key);
}

ValueSet ValueSet::Above(const Key& key, bool inclusive) {
  std::optional<Key> low = inclusive ? key : Successor(key);
  return low ? Between(std::move(*low), std::nullopt) : ValueSet{};
}

ValueSet ValueSet::WithPrefix(const std::string& prefix) {
  std::string high = prefix.substr(0, prefix.find_last_not_of('\xff') + 1);
  if (high.empty()) return Between(prefix, std::nullopt);
  high.back() = static_cast<char>(high.back() + 1);
  return Between(prefix, high);
}

ValueSet ValueSet::Every(const Key& like) { return Between(Lowest(like), std::nullopt); }

ValueSet ValueSet::Intersect(const ValueSet& other) const {
  ValueSet result{.accepts_null = accepts_null && other.accepts_null};
  auto left = ranges.begin();
  auto right = other.ranges.begin();
  while (left != ranges.end() && right != other.ranges.end()) {
    auto& first_to_end = EndsBefore(*left, *right) ? left : right;
    Extend(result.ranges, {std::max(left->low, right->low), first_to_end->high});
    ++first_to_end;
  }
  return result;
}

ValueSet ValueSet::Unite(const ValueSet& other) const {
  std::vector<KeyRange> merged;
  std::ranges::merge(ranges, other.ranges, std::back_inserter(merged), {}, &KeyRange::low, &KeyRange::low);
  ValueSet result{.accepts_null = accepts_null || other.accepts_null};
  for (KeyRange& range : merged) Extend(result.ranges, std::move(range));
  return result;
}

ValueSet ValueSet::Complement(const Key& like) const {
  ValueSet result;
  std::optional<Key> low = Lowest(like);
  for (const KeyRange& range : ranges) {
    if (low) Extend(result.ranges, {*low, range.low});
    low = range.high;
  }
  if (low) Extend(result.ranges, {*low, std::nullopt});
  return result;
}

bool ValueSet::Overlaps(const Key& minimum, const Key& maximum) const {
  const auto first =
      std::ranges::partition_point(ranges, [&](const KeyRange& range) { return range.high && *range.high <= minimum; });
  return first != ranges.end() && first->low <= maximum;
}

bool ValueSet::ContainsBytes(std::string_view bytes) const {
  const auto first = std::ranges::partition_point(
      ranges, [&](const KeyRange& range) { return range.high && std::get<std::string>(*range.high) <= bytes; });
  return first != ranges.end() && std::get<std::string>(first->low) <= bytes;
}

std::optional<std::vector<Key>> ValueSet::Points() const {
  std::vector<Key> points;
  for (const KeyRange& range : ranges) {
    if (range.high != Successor(range.low)) return std::nullopt;
    points.push_back(range.low);
  }
  return points;
}

}  // namespace fulmar::format
