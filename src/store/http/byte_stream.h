#pragma once

#include <cstddef>
#include <span>

namespace fulmar::store {

// The bytes that one request brings. For one thread at a time.
class ByteStream {
 public:
  virtual ~ByteStream() = default;
  // Fills some of `buffer` and returns how much; zero only at the end. A stream that is cut short throws kUnavailable.
  virtual size_t Read(std::span<char> buffer) = 0;
};

}  // namespace fulmar::store
