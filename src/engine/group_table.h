#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "format/column.h"
#include "format/hash_index.h"

namespace fulmar::engine {

// Numbers groups 0, 1, 2... by their keys. A key is a word for each part, zero where the part is NULL, and then a word
// with a bit for each NULL part. A text part is the number that Intern gave its string. Not thread-safe.
class GroupTable {
 public:
  static constexpr size_t kMaxParts = 32;

  explicit GroupTable(size_t parts) : words_(parts + 1) {}

  size_t KeyWords() const { return words_; }
  size_t Size() const { return groups_.Size(); }
  std::span<const int64_t> Key(size_t group) const { return {keys_.data() + group * words_, words_}; }

  // Adds the group if it is new.
  uint32_t Find(const int64_t* key);
  // The same for `count` keys that lie one after the other, at most a block of them.
  void FindAll(const int64_t* keys, size_t count, uint32_t* groups);

  int64_t Intern(std::string_view text);
  std::string_view Text(int64_t number) const { return texts_.Bytes(number); }

 private:
  uint64_t Hash(const int64_t* key) const;
  uint32_t FindHashed(const int64_t* key, uint64_t hash);

  size_t words_;
  format::HashIndex groups_;
  std::vector<int64_t> keys_;
  format::HashIndex text_numbers_;
  format::Column texts_{.kind = format::Kind::kBytes};
};

}  // namespace fulmar::engine
