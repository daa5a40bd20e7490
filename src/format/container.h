#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/shared_bytes.h"

// The outer layer of a tablet: arrays, a footer that describes them, a checksum for each page, and a trailer.
namespace fulmar::format {

inline constexpr uint32_t kTabletVersion = 2;
inline constexpr size_t kPageBytes = size_t{16} << 10;

// Builds a tablet. Numbers and text go to the footer in call order, and a FooterCursor reads them back in that order.
class ContainerWriter {
 public:
  ContainerWriter();

  void Number(uint64_t value);
  void Signed(int64_t value) { Number(static_cast<uint64_t>(value)); }
  void Text(std::string_view text);

  // Adds an array of zeroes, to be filled in before the next call to this writer.
  template <typename T>
  std::span<T> NewArray(size_t count) {
    return {reinterpret_cast<T*>(Allocate(count * sizeof(T))), count};
  }
  template <typename T>
  void Array(std::span<const T> values) {
    char* target = Allocate(values.size_bytes());
    if (!values.empty()) std::memcpy(target, values.data(), values.size_bytes());
  }

  // Stores the footer entries that `write` adds as one Text, so that a reader can put them aside unread.
  template <typename Write>
  void Section(Write write) {
    std::string outer = std::exchange(footer_, {});
    write();
    Text(std::exchange(footer_, std::move(outer)));
  }

  size_t Size() const { return bytes_.size() + footer_.size(); }
  std::string Finish() &&;

 private:
  char* Allocate(size_t size);

  std::string bytes_;
  std::string footer_;
};

// A tablet's bytes, each page of which is checked when it is first read. Thread-safe.
class Container {
 public:
  // Checks the trailer and the version.
  Container(std::string name, SharedBytes bytes);

  uint32_t Version() const { return version_; }

  // Both throw an error that names the file, unless the bytes exist and are intact.
  std::string_view Footer() const {
    return {Checked(footer_offset_, checked_size_ - footer_offset_), checked_size_ - footer_offset_};
  }
  const char* Checked(size_t offset, size_t size) const {
    if (offset > checked_size_ || size > checked_size_ - offset) Fail("an array lies outside the file");
    for (size_t page = offset / kPageBytes; page * kPageBytes < offset + size; ++page) {
      if (!page_is_checked_[page].load(std::memory_order_acquire)) CheckPage(page);
    }
    return bytes_.view.data() + offset;
  }

  void Prefetch(size_t offset) const { __builtin_prefetch(bytes_.view.data() + std::min(offset, checked_size_)); }
  void CheckPages() const {
    Want(0, checked_size_);
    Checked(0, checked_size_);
  }
  bool HasSupply() const { return bytes_.supply != nullptr; }
  // These two do nothing unless the bytes come with a ByteSupply.
  void Want(size_t offset, size_t size) const;
  void CountColumn(bool was_open) const {
    if (bytes_.supply != nullptr) bytes_.supply->CountColumn(was_open);
  }
  bool IsStale() const { return bytes_.is_stale(); }
  [[noreturn]] void Fail(std::string_view reason) const;

 private:
  void Need(size_t offset, size_t size) const;
  void CheckPage(size_t page) const;

  std::string name_;
  SharedBytes bytes_;
  uint32_t version_ = 0;
  size_t footer_offset_ = 0;
  size_t checked_size_ = 0;
  mutable std::vector<std::atomic<bool>> page_is_checked_;
};

// An array in a Container, which must outlive it.
template <typename T>
class StoredArray {
 public:
  StoredArray() = default;
  StoredArray(const Container& container, size_t offset, size_t size)
      : container_(&container), offset_(offset), size_(size) {}

  size_t Size() const { return size_; }
  std::span<const T> Slice(size_t first, size_t count) const {
    if (first > size_ || count > size_ - first) container_->Fail("a position lies outside its array");
    return {reinterpret_cast<const T*>(container_->Checked(offset_ + first * sizeof(T), count * sizeof(T))), count};
  }
  void Prefetch(size_t index) const { container_->Prefetch(offset_ + index * sizeof(T)); }
  std::span<const T> Whole() const { return Slice(0, size_); }

 private:
  const Container* container_ = nullptr;
  size_t offset_ = 0;
  size_t size_ = 0;
};

class FooterCursor {
 public:
  FooterCursor(const Container& container, std::string_view entries) : container_(container), rest_(entries) {}

  const Container& Source() const { return container_; }

  uint64_t Number();
  int64_t Signed() { return static_cast<int64_t>(Number()); }
  std::string_view Text() { return Take(Number()); }

  template <typename T>
  StoredArray<T> Array() {
    const uint64_t offset = Number();
    const uint64_t bytes = Number();
    container_.Want(offset, bytes);
    return {container_, offset, bytes / sizeof(T)};
  }
  // An array that must have `size` entries, checked at once.
  template <typename T>
  std::span<const T> WholeArray(size_t size) {
    return Array<T>().Slice(0, size);
  }

  [[noreturn]] void Fail(std::string_view reason) const { container_.Fail(reason); }

 private:
  std::string_view Take(size_t size);

  const Container& container_;
  std::string_view rest_;
};

}  // namespace fulmar::format
