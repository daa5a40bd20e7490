#pragma once

#include <duckdb/common/types/vector.hpp>
#include <span>

#include "engine/groups/text.h"
#include "engine/strided.h"
#include "format/block.h"

namespace fulmar::sql {

// Whether its values are stored as integers of one word, which are equal and ordered as they are.
bool IsStoredAsInteger(const duckdb::LogicalType& type);

// The values of a vector side by side: one word for an integer in its stored form or the bits of a real, and two for a
// 128-bit integer or a string, as DuckDB has them. A NULL's are arbitrary. They may point into the vector.
class VectorWords {
 public:
  void Read(const duckdb::Vector& vector, size_t count);
  // For Nulls and Valid alone.
  void ReadNulls(const duckdb::Vector& vector, size_t count);

  const uint64_t* Words() const { return words_; }
  std::span<const int64_t> Integers() const { return {reinterpret_cast<const int64_t*>(words_), count_}; }
  // A byte for each value, 1 for NULL. Null if none is.
  const uint8_t* Nulls() const { return has_nulls_ ? nulls_.data() : nullptr; }
  const format::RowMask& Valid() const { return valid_; }
  engine::Text TextAt(size_t index) const {
    return has_nulls_ && nulls_[index] != 0 ? engine::Text::Null() : engine::Text::At(words_ + 2 * index);
  }

 private:
  template <typename T>
  void ReadAs(const duckdb::UnifiedVectorFormat& format);
  void ReadValidity(const duckdb::UnifiedVectorFormat& format);

  const uint64_t* words_ = nullptr;
  size_t count_ = 0;
  bool has_nulls_ = false;
  std::array<uint64_t, 2 * format::kBlockRows> storage_;
  format::RowMask valid_;
  format::BlockArray<uint8_t> nulls_;
};

// Writes Texts into a flat vector of strings from `offset` on. It borrows their bytes.
void WriteTexts(engine::Strided texts, size_t count, duckdb::Vector& target, size_t offset = 0);

}  // namespace fulmar::sql
