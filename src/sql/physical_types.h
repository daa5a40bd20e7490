#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <duckdb/common/types.hpp>
#include <duckdb/common/types/interval.hpp>
#include <string_view>
#include <type_traits>

#include "base/error.h"

// The conversions between DuckDB's fixed-width values and stored ones. Each keeps the order of its type.
namespace fulmar::sql {

inline constexpr uint64_t kSignBit = uint64_t{1} << 63;
inline constexpr size_t kWideBytes = 16;

template <typename T>
int64_t ToStored(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<int64_t>(static_cast<double>(value));
  } else if constexpr (std::is_same_v<T, uint64_t>) {
    return static_cast<int64_t>(value ^ kSignBit);
  } else {
    return static_cast<int64_t>(value);
  }
}

template <typename T>
T FromStored(int64_t stored) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(std::bit_cast<double>(stored));
  } else if constexpr (std::is_same_v<T, uint64_t>) {
    return static_cast<uint64_t>(stored) ^ kSignBit;
  } else {
    return static_cast<T>(stored);
  }
}

// 16-byte values are stored as byte strings: the upper word, then the lower, each most significant byte first.
template <typename T>
void WideToStored(const T& value, char* stored) {
  std::array<uint64_t, 2> words = std::bit_cast<std::array<uint64_t, 2>>(value);
  if constexpr (std::is_same_v<T, duckdb::hugeint_t>) words[1] ^= kSignBit;
  words = {__builtin_bswap64(words[1]), __builtin_bswap64(words[0])};
  std::memcpy(stored, words.data(), kWideBytes);
}

// A NULL row is stored empty, and gives an arbitrary value.
template <typename T>
T WideFromStored(std::string_view stored) {
  std::array<uint64_t, 2> words{};
  if (stored.size() == kWideBytes) std::memcpy(words.data(), stored.data(), stored.size());
  words = {__builtin_bswap64(words[1]), __builtin_bswap64(words[0])};
  if constexpr (std::is_same_v<T, duckdb::hugeint_t>) words[1] ^= kSignBit;
  return std::bit_cast<T>(words);
}

// Calls `visit` with a value of the C++ type that holds `type`, which is neither nested nor of varying length.
template <typename Visit>
decltype(auto) VisitFixedWidth(const duckdb::LogicalType& type, Visit&& visit) {
  using enum duckdb::PhysicalType;
  switch (type.InternalType()) {
    case BOOL:
      return visit(bool{});
    case INT8:
      return visit(int8_t{});
    case INT16:
      return visit(int16_t{});
    case INT32:
      return visit(int32_t{});
    case INT64:
      return visit(int64_t{});
    case UINT8:
      return visit(uint8_t{});
    case UINT16:
      return visit(uint16_t{});
    case UINT32:
      return visit(uint32_t{});
    case UINT64:
      return visit(uint64_t{});
    case FLOAT:
      return visit(float{});
    case DOUBLE:
      return visit(double{});
    case INT128:
      return visit(duckdb::hugeint_t{});
    case UINT128:
      return visit(duckdb::uhugeint_t{});
    case INTERVAL:
      return visit(duckdb::interval_t{});
    default:
      throw Error(sqlstate::kUnsupported, "a table can't hold values of type {}", type.ToString());
  }
}

}  // namespace fulmar::sql
