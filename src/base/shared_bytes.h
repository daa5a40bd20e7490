#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace fulmar {

// Fills in the bytes of a file that is fetched in parts. Thread-safe.
class ByteSupply {
 public:
  virtual ~ByteSupply() = default;

  // The range may be read on return.
  virtual void Need(size_t offset, size_t size) = 0;
  // Starts to fetch a range that will probably be needed.
  virtual void Want(size_t offset, size_t size) = 0;
  // Says that the bytes have failed a checksum, so that they are not given out again.
  virtual void Distrust() = 0;
  // Says that a reader has asked for a column, and whether that was in memory already.
  virtual void CountColumn(bool was_open) = 0;
};

// Immutable bytes, such as a mapped file, that stay valid while any copy of this handle lives.
struct SharedBytes {
  static SharedBytes Own(std::string bytes) {
    auto owner = std::make_shared<const std::string>(std::move(bytes));
    return {*owner, owner};
  }

  std::string_view view;
  std::shared_ptr<const void> owner;
  // Whether the file behind a mapping has been changed or removed. Reading on could give other bytes, or a SIGBUS.
  std::function<bool()> is_stale = [] { return false; };
  // If set, only what it has been told is needed may be read. `owner` keeps it.
  ByteSupply* supply = nullptr;
};

}  // namespace fulmar
