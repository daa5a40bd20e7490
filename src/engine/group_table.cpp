#include "engine/group_table.h"

#include "format/block.h"
#include "format/hash.h"

namespace fulmar::engine {

uint64_t GroupTable::Hash(const int64_t* key) const {
  auto hash = static_cast<uint64_t>(key[words_ - 1]) << 32;
  for (size_t word = 0; word + 1 < words_; ++word) hash = format::HashInteger(static_cast<int64_t>(hash) ^ key[word]);
  return hash;
}

inline uint32_t GroupTable::FindHashed(const int64_t* key, uint64_t hash) {
  const size_t size = Size();
  const uint32_t group = groups_.FindOrAdd(hash, [&](uint32_t known) {
    int64_t difference = 0;
    for (size_t word = 0; word < words_; ++word) difference |= key[word] ^ keys_[known * words_ + word];
    return difference == 0;
  });
  if (group == size) keys_.insert(keys_.end(), key, key + words_);
  return group;
}

uint32_t GroupTable::Find(const int64_t* key) { return FindHashed(key, Hash(key)); }

void GroupTable::FindAll(const int64_t* keys, size_t count, uint32_t* groups) {
  constexpr size_t kPrefetchDistance = 16;
  format::BlockArray<uint64_t> hashes;
  for (size_t i = 0; i < count; ++i) hashes[i] = Hash(keys + i * words_);
  for (size_t i = 0; i < count; ++i) {
    if (i + kPrefetchDistance < count) groups_.Prefetch(hashes[i + kPrefetchDistance]);
    groups[i] = FindHashed(keys + i * words_, hashes[i]);
  }
}

int64_t GroupTable::Intern(std::string_view text) {
  const uint32_t number =
      text_numbers_.FindOrAdd(format::HashBytes(text), [&](uint32_t known) { return texts_.Bytes(known) == text; });
  if (number == texts_.Rows()) texts_.values.push_back(std::ssize(texts_.bytes.append(text)));
  return number;
}

}  // namespace fulmar::engine
