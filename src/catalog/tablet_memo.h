#pragma once

#include <array>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "catalog/table_snapshot.h"

namespace fulmar::catalog {

// Remembers what a function gave for the last tablets, since the rows of a batch mostly come from a few in turn. The
// function may be called again for a tablet. Not thread-safe.
template <typename Function>
class TabletMemo {
 public:
  using Value = std::invoke_result_t<Function, TabletPosition>;

  explicit TabletMemo(Function function) : function_(std::move(function)) {}

  Value operator[](TabletPosition tablet) {
    const size_t slot = tablet % kSlots;
    if ((filled_ >> slot & 1) == 0 || tablets_[slot] != tablet) {
      values_[slot] = function_(tablet);
      tablets_[slot] = tablet;
      filled_ |= uint64_t{1} << slot;
    }
    return values_[slot];
  }

 private:
  static constexpr size_t kSlots = 64;

  Function function_;
  // A bit for each slot. Clearing the slots themselves would be felt by a lookup of one row.
  uint64_t filled_ = 0;
  std::array<TabletPosition, kSlots> tablets_;
  std::array<Value, kSlots> values_;
};

}  // namespace fulmar::catalog
