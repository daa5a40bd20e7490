#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "format/column.h"
#include "format/sequence.h"
#include "format/stored_strings.h"
#include "format/value_set.h"

namespace fulmar::format {

// For each distinct Key of a column, a Roaring bitmap of the tablet's rows that have it. For a column inside a list,
// those are the rows that have it in any element. Immutable and thread-safe. Any call may find damage, and throw.
class InvertedIndex {
 public:
  // Reads what WriteInvertedIndex wrote. The container must outlive the index.
  InvertedIndex(FooterCursor& footer, Kind kind);

  uint64_t StoredBytes() const { return stored_bytes_; }

  // One mask for each block of a tablet of `rows` rows, with the rows that have a key of the set. Nothing if the set
  // takes in more than `most_keys` of the index's keys.
  std::optional<std::vector<RowMask>> Find(const ValueSet& values, size_t most_keys, size_t rows) const;

 private:
  // The number of keys below this one, which is known to be from `least` to `most`.
  size_t Rank(const Key& key, size_t least, size_t most) const;

  const Container& container_;
  size_t key_count_;
  // One of these two has the keys, ascending.
  std::unique_ptr<Sequence> numbers_;
  std::unique_ptr<StoredStrings> strings_;
  std::unique_ptr<Sequence> ends_;
  StoredArray<char> postings_;
  uint64_t stored_bytes_ = 0;
};

// Indexes a column that is no list or struct. For one inside a list, `row_ends` gives for each of the tablet's rows how
// many values it and the rows before it have. Otherwise it is empty.
void WriteInvertedIndex(const Column& column, std::span<const int64_t> row_ends, ContainerWriter& writer);

}  // namespace fulmar::format
