#pragma once

#include <cstddef>

namespace fulmar {

// Removes a container's dead entries only when it has doubled, so that it can be called after every insertion.
// Not thread-safe.
class Sweeper {
 public:
  template <typename Container, typename IsDead>
  void Sweep(Container& container, IsDead is_dead) {
    if (container.size() < due_size_) return;
    erase_if(container, is_dead);
    due_size_ = 2 * container.size();
  }

 private:
  size_t due_size_ = 0;
};

}  // namespace fulmar
