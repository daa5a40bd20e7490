#include "cluster/narrow_values.h"

#include <bit>
#include <cstring>

#include "base/error.h"

namespace fulmar::cluster {
namespace {

template <typename T>
T Load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

template <typename T>
void Store(T value, char* bytes) {
  std::memcpy(bytes, &value, sizeof(T));
}

// Calls `visit` with a value of the signed type of that size.
void WithSignedType(size_t bytes, const auto& visit) {
  if (bytes == 1) return visit(int8_t{});
  if (bytes == 2) return visit(int16_t{});
  if (bytes == 4) return visit(int32_t{});
  if (bytes == 8) return visit(int64_t{});
  throw Error(sqlstate::kCorruptData, "another server has sent values of {} bytes", bytes);
}

// One unsigned word in each `kStride` bytes.
template <typename Word, size_t kStride = sizeof(Word)>
struct Words {
  static void Put(const char* values, size_t count, std::string& out) {
    const auto first = Load<Word>(values);
    const auto difference = [=](size_t index) {
      return static_cast<Word>(Load<Word>(values + index * kStride) - first);
    };
    // A number's highest bit that differs from the one below it is its sign.
    Word signs = 1;
    for (size_t i = 0; i < count; ++i) signs |= difference(i) ^ static_cast<Word>(difference(i) << 1);
    const size_t bytes = std::bit_ceil<size_t>((std::bit_width(signs) + 7) / 8);
    PutNumber(first, out);
    PutNumber(bytes, out);
    out.resize(out.size() + count * bytes);
    WithSignedType(bytes, [=, narrow = out.data() + out.size() - count * bytes]<typename Narrow>(Narrow) {
      for (size_t i = 0; i < count; ++i) Store(static_cast<Narrow>(difference(i)), narrow + i * sizeof(Narrow));
    });
  }

  static void Take(ByteReader& input, size_t count, char* values) {
    const auto first = static_cast<Word>(input.Number());
    WithSignedType(input.Number(), [=, &input]<typename Narrow>(Narrow) {
      const char* const narrow = input.Take(count * sizeof(Narrow)).data();
      for (size_t i = 0; i < count; ++i) {
        Store(static_cast<Word>(first + static_cast<Word>(Load<Narrow>(narrow + i * sizeof(Narrow)))),
              values + i * kStride);
      }
    });
  }
};

// Calls `visit` with the kind of each word of a value, and its offset.
void ForEachWord(size_t value_bytes, const auto& visit) {
  if (value_bytes < 2 * sizeof(uint64_t)) {
    return WithSignedType(value_bytes, [&]<typename Word>(Word) { visit(Words<std::make_unsigned_t<Word>>(), 0); });
  }
  for (const size_t offset : {size_t{0}, sizeof(uint64_t)}) visit(Words<uint64_t, 2 * sizeof(uint64_t)>(), offset);
}

}  // namespace

void PutNarrowed(std::string_view values, size_t value_bytes, std::string& out) {
  if (values.empty()) return;
  ForEachWord(value_bytes,
              [&](auto words, size_t offset) { words.Put(values.data() + offset, values.size() / value_bytes, out); });
}

void TakeNarrowed(ByteReader& input, size_t value_bytes, std::span<char> values) {
  if (values.empty()) return;
  ForEachWord(value_bytes, [&](auto words, size_t offset) {
    words.Take(input, values.size() / value_bytes, values.data() + offset);
  });
}

}  // namespace fulmar::cluster
