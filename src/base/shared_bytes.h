#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace fulmar {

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
};

}  // namespace fulmar
