#pragma once

#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

// Numbers of varying length (LEB128) and counted arrays, for records that a checksum guards.
namespace fulmar {

inline constexpr size_t kMostNumberBytes = 10;

// Takes an output iterator, and returns it past the number.
auto StoreNumber(uint64_t value, auto out) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out++ = static_cast<char>(value);
  return out;
}

inline void PutNumber(uint64_t value, std::string& out) { StoreNumber(value, std::back_inserter(out)); }

inline void PutBytes(std::string_view bytes, std::string& out) {
  PutNumber(bytes.size(), out);
  out.append(bytes);
}

template <typename T>
void PutArray(const std::vector<T>& values, std::string& out) {
  PutBytes({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)}, out);
}

// These remove what they return from the front of `rest`. If it is not there they call `fail`, which must throw.
std::string_view TakeBytes(std::string_view& rest, size_t size, const auto& fail) {
  if (size > rest.size()) fail("ends too soon");
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

uint64_t TakeNumber(std::string_view& rest, const auto& fail) {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    if (shift >= 64) fail("holds a number that is too long");
    const auto byte = static_cast<uint8_t>(TakeBytes(rest, 1, fail)[0]);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
}

// Reads what the Put functions wrote, from bytes that it borrows. Throws sqlstate::kCorruptData when they run out.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool AtEnd() const { return rest_.empty(); }

  uint64_t Number() { return TakeNumber(rest_, Fail); }
  std::string_view Bytes() { return Take(Number()); }
  std::string_view Take(size_t size) { return TakeBytes(rest_, size, Fail); }

  template <typename T>
  std::vector<T> Array() {
    const std::string_view bytes = Bytes();
    std::vector<T> values(bytes.size() / sizeof(T));
    bytes.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(T));
    return values;
  }

 private:
  [[noreturn]] static void Fail(const char* fault) { throw Error(sqlstate::kCorruptData, "a record {}", fault); }

  std::string_view rest_;
};

}  // namespace fulmar
