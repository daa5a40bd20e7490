#pragma once

#include <array>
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
    if (tablets_after_[slot] != tablet + 1) {
      values_[slot] = function_(tablet);
      tablets_after_[slot] = tablet + 1;
    }
    return values_[slot];
  }

 private:
  static constexpr size_t kSlots = 64;

  Function function_;
  // Zero in a slot that has no value yet.
  std::array<TabletPosition, kSlots> tablets_after_{};
  std::array<Value, kSlots> values_;
};

}  // namespace fulmar::catalog
