#pragma once

#include <endian.h>

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/error.h"

// The framing of PostgreSQL's protocol: big-endian integers, and strings that end in a zero byte.
namespace fulmar::server::postgres {

// Reads fields from received bytes, which it does not own. Reading past the end throws an Error with `state`.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes, SqlState state = sqlstate::kProtocolViolation)
      : bytes_(bytes), state_(state) {}

  size_t Remaining() const { return bytes_.size(); }

  std::string_view Bytes(size_t count) {
    if (count > bytes_.size()) throw Error(state_, "insufficient data left in message");
    const std::string_view taken = bytes_.substr(0, count);
    bytes_.remove_prefix(count);
    return taken;
  }

  template <std::integral T>
  T Read() {
    uint64_t bytes = 0;
    std::memcpy(&bytes, Bytes(sizeof(T)).data(), sizeof(T));
    return static_cast<T>(be64toh(bytes) >> (64 - 8 * sizeof(T)));
  }

  std::string_view String() {
    const std::string_view text = Bytes(bytes_.find('\0'));
    bytes_.remove_prefix(1);
    return text;
  }

  void ExpectEnd() const {
    if (!bytes_.empty()) throw Error(state_, "{} unexpected bytes at the end of a message", bytes_.size());
  }

 private:
  std::string_view bytes_;
  SqlState state_;
};

template <std::integral T>
void Store(T value, char* target) {
  const uint64_t bytes = htobe64(static_cast<uint64_t>(value) << (64 - 8 * sizeof(T)));
  std::memcpy(target, &bytes, sizeof(T));
}

template <std::integral T>
void Append(std::type_identity_t<T> value, std::string& out) {
  std::array<char, sizeof(T)> bytes{};
  Store(value, bytes.data());
  out.append(bytes.data(), bytes.size());
}

// The text stops at a zero byte of its own, which would otherwise break the frame.
inline void AppendString(std::string_view text, std::string& out) {
  out += text.substr(0, text.find('\0'));
  out += '\0';
}

// Appends what `write` appends, after its length plus `extra`.
template <typename Write>
void AppendSized(std::string& out, const Write& write, size_t extra = 0) {
  constexpr size_t kMaxBytes = size_t{1} << 30;  // As in PostgreSQL.
  Append<int32_t>(0, out);
  const size_t start = out.size();
  write();
  if (out.size() - start > kMaxBytes) throw Error(sqlstate::kLimitExceeded, "a row is over 1 GiB");
  Store(static_cast<int32_t>(out.size() - start + extra), &out[start - sizeof(int32_t)]);
}

// Appends a message whose body is what `write` appends. If that throws, nothing is appended.
template <typename Write>
void AppendMessage(char type, std::string& out, const Write& write) {
  const size_t start = out.size();
  try {
    out += type;
    AppendSized(out, write, sizeof(int32_t));
  } catch (...) {
    out.resize(start);
    throw;
  }
}

inline void AppendMessage(char type, std::string& out) {
  AppendMessage(type, out, [] {});
}

}  // namespace fulmar::server::postgres
