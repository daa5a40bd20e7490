#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace fulmar::format {

// Numbers distinct keys 0, 1, 2... in order of arrival. The caller holds the keys. Not thread-safe.
class HashIndex {
 public:
  // The number of the key with this hash for which equals(number) holds. A new key gets the number Size() had.
  template <typename Equals>
  uint32_t FindOrAdd(uint64_t hash, Equals equals) {
    const auto tag = static_cast<uint32_t>(hash);
    for (size_t index = tag & mask_;; index = (index + 1) & mask_) {
      Slot& slot = slots_[index];
      if (slot.number == kFree) {
        slot = {tag, size_++};
        if (size_t{size_} * 2 > mask_) Grow();
        return size_ - 1;
      }
      if (slot.tag == tag && equals(slot.number)) return slot.number;
    }
  }

  void Prefetch(uint64_t hash) const { __builtin_prefetch(&slots_[hash & mask_]); }
  uint32_t Size() const { return size_; }

 private:
  static constexpr uint32_t kFree = ~uint32_t{0};
  static constexpr size_t kInitialSlots = 256;

  struct Slot {
    uint32_t tag = 0;
    uint32_t number = kFree;
  };

  void Grow() {
    std::vector<Slot> larger(slots_.size() * 2);
    mask_ = larger.size() - 1;
    for (const Slot& slot : slots_) {
      if (slot.number == kFree) continue;
      size_t index = slot.tag & mask_;
      while (larger[index].number != kFree) index = (index + 1) & mask_;
      larger[index] = slot;
    }
    slots_.swap(larger);
  }

  std::vector<Slot> slots_{kInitialSlots};
  size_t mask_ = kInitialSlots - 1;
  uint32_t size_ = 0;
};

}  // namespace fulmar::format
