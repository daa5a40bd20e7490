#include "sql/native/vector_words.h"

#include <duckdb/common/vector/flat_vector.hpp>

#include "sql/physical_types.h"
#include "sql/types.h"

namespace fulmar::sql {

static_assert(sizeof(engine::Text) == sizeof(duckdb::string_t));
static_assert(engine::Text::kInlineBytes == duckdb::string_t::INLINE_LENGTH);

bool IsStoredAsInteger(const duckdb::LogicalType& type) {
  return HasOrderedKeys(type) && !type.IsFloating() && duckdb::GetTypeIdSize(type.InternalType()) <= sizeof(int64_t);
}

template <typename T>
void VectorWords::ReadAs(const duckdb::UnifiedVectorFormat& format) {
  const T* __restrict values = duckdb::UnifiedVectorFormat::GetDataUnsafe<T>(format);
  const duckdb::sel_t* __restrict rows = format.sel->data();
  uint64_t* __restrict out = storage_.data();
  const size_t count = count_;
  words_ = out;
  if (rows == nullptr && sizeof(T) >= sizeof(int64_t) && !std::is_same_v<T, uint64_t>) {
    words_ = reinterpret_cast<const uint64_t*>(values);
  } else if constexpr (sizeof(T) == kWideBytes) {
    for (size_t i = 0; i < count; ++i) std::memcpy(out + 2 * i, values + rows[i], kWideBytes);
  } else if (rows == nullptr) {
    for (size_t i = 0; i < count; ++i) out[i] = ToStored(values[i]);
  } else {
    for (size_t i = 0; i < count; ++i) out[i] = ToStored(values[rows[i]]);
  }
}

void VectorWords::Read(const duckdb::Vector& vector, size_t count) {
  duckdb::UnifiedVectorFormat format;
  vector.ToUnifiedFormat(format);
  count_ = count;
  if (vector.GetType().InternalType() == duckdb::PhysicalType::VARCHAR) {
    ReadAs<duckdb::string_t>(format);
  } else {
    // The byte of a NULL boolean may be neither true nor false.
    VisitFixedWidth(vector.GetType(),
                    [&]<typename T>(T) { ReadAs<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>>(format); });
  }
  ReadValidity(format);
}

void VectorWords::ReadNulls(const duckdb::Vector& vector, size_t count) {
  duckdb::UnifiedVectorFormat format;
  vector.ToUnifiedFormat(format);
  count_ = count;
  ReadValidity(format);
}

void VectorWords::ReadValidity(const duckdb::UnifiedVectorFormat& format) {
  const format::RowMask all = valid_ = format::RowMask::First(count_);
  const duckdb::validity_t* valid = format.validity.GetData();
  const duckdb::sel_t* rows = format.sel->data();
  for (size_t first = 0; valid != nullptr && first < count_; first += 64) {
    uint64_t bits = rows == nullptr ? valid[first / 64] : 0;
    for (size_t i = rows == nullptr ? first : std::min(count_, first + 64); i-- > first;) {
      bits = bits << 1 | (valid[rows[i] / 64] >> (rows[i] % 64) & 1);
    }
    valid_.words[first / 64] &= bits;
  }
  has_nulls_ = valid != nullptr && valid_ != all;
  for (size_t first = 0, count = has_nulls_ ? count_ : 0; first < count; first += 8) {
    // Each byte keeps its own bit of eight, and carries it to its top.
    constexpr uint64_t kOnes = 0x0101010101010101;
    const uint64_t own = (~valid_.words[first / 64] >> (first % 64) & 0xFF) * kOnes & 0x8040201008040201;
    const uint64_t bytes = (own + 0x7F * kOnes) >> 7 & kOnes;
    std::memcpy(&nulls_[first], &bytes, sizeof(bytes));
  }
}

void WriteTexts(engine::Strided texts, size_t count, duckdb::Vector& target, size_t offset) {
  auto* out = duckdb::FlatVector::GetDataMutable<duckdb::string_t>(target) + offset;
  for (size_t i = 0; i < count; ++i) {
    const engine::Text text = engine::Text::At(texts[i]);
    out[i] = std::bit_cast<duckdb::string_t>(text.IsNull() ? engine::Text{} : text);
    if (text.IsNull()) duckdb::FlatVector::ValidityMutable(target).SetInvalid(offset + i);
  }
}

}  // namespace fulmar::sql
