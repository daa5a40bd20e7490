#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "format/column.h"
#include "format/sequence.h"
#include "format/stored_strings.h"
#include "format/value_set.h"

namespace fulmar::format {

class InvertedIndex;

enum class Nulls : uint8_t { kNone = 0, kSome = 1, kAll = 2 };

// Maps a string to an integer that never descends as the string ascends: the eight bytes that follow `prefix`.
int64_t ZoneKey(std::string_view prefix, std::string_view text);

// One column of a tablet, or one field or element column inside it. Immutable and thread-safe. Any call may find a
// damaged page, and throw. In a NULL row it holds an arbitrary value of the column, or an empty string.
class ColumnReader {
 public:
  // Reads what WriteColumn wrote. The container must outlive the reader.
  ColumnReader(FooterCursor& footer, size_t rows);

  Kind GetKind() const { return kind_; }
  size_t Rows() const { return rows_; }
  const std::vector<ColumnReader>& Children() const { return children_; }
  const ColumnReader& Descendant(const ColumnPath& path) const {
    const ColumnReader* reader = this;
    for (const uint32_t child : path) reader = &reader->children_.at(child);
    return *reader;
  }

  bool HasNulls() const { return nulls_ != Nulls::kNone; }
  bool IsNull(size_t row) const;
  // Removes the NULL rows from a block's mask.
  void KeepValid(size_t block, RowMask& mask) const;

  // Integers, the bits of reals, the codes of a text dictionary, or the cumulative element counts of lists.
  const Sequence& Values() const { return *values_; }
  // For kBytes: the dictionary's ascending entries if it has one, or else the rows.
  const StoredStrings& Strings() const { return *strings_; }
  bool HasTextDictionary() const { return kind_ == Kind::kBytes && values_ != nullptr; }
  // The selected rows of a kBytes column, side by side, with or without a dictionary.
  void GatherText(size_t block, Selection rows, TextArena& arena, std::string_view* out) const;
  std::string_view TextAt(size_t row, TextArena& arena) const {
    return strings_->At(HasTextDictionary() ? values_->At(row) : row, arena);
  }
  // Appends one row to a column of the same shape. Decodes no block.
  void AppendRow(size_t row, Column& out) const;

  // Of the rows that are not NULL, in a block or in all: exactly their integers, RealKeys or text dictionary codes, or
  // else their ZoneKeys.
  Interval Zone(size_t block) const { return zones_[block]; }
  Interval Range() const { return range_; }
  std::string_view ZonePrefix() const { return zone_prefix_; }

  // False when the Bloom filter shows that no row has one of the values.
  bool MayContain(const ValueSet& values) const;
  // Empty when it has no filter.
  std::span<const uint64_t> BloomWords() const { return bloom_words_.Whole(); }
  size_t BloomBytes() const { return bloom_words_.Size() * sizeof(uint64_t); }
  // Null when it has none.
  const InvertedIndex* Inverted() const { return inverted_.get(); }

  // Within rows that ascend with NULLs last: the first that is at or above `key`, or is NULL. With no key, the first
  // that is NULL. Takes O(log N) row accesses.
  size_t LowerBound(RowRange rows, const std::optional<Key>& key) const;

 private:
  bool IsBelow(size_t row, const Key& key, TextArena& arena) const;

  Kind kind_;
  size_t rows_;
  Nulls nulls_;
  StoredArray<uint64_t> validity_;
  std::unique_ptr<Sequence> values_;
  std::unique_ptr<StoredStrings> strings_;
  std::string_view zone_prefix_;
  std::span<const Interval> zones_;
  Interval range_;
  StoredArray<uint64_t> bloom_words_;
  std::shared_ptr<const InvertedIndex> inverted_;
  std::vector<ColumnReader> children_;
};

}  // namespace fulmar::format
