#pragma once

#include <string_view>

#include "store/checksum.h"
#include "store/file_system.h"

namespace fulmar::store {

// Of bytes in memory, which outlive it.
class BytesReader final : public Reader {
 public:
  explicit BytesReader(std::string_view bytes) : rest_(bytes) {}

  size_t Read(std::span<char> buffer) override {
    const size_t count = rest_.copy(buffer.data(), buffer.size());
    crc32c_ = ExtendCrc32c(crc32c_, rest_.substr(0, count));
    rest_.remove_prefix(count);
    return count;
  }
  uint32_t Crc32c() const override { return crc32c_; }

 private:
  std::string_view rest_;
  uint32_t crc32c_ = 0;
};

}  // namespace fulmar::store
