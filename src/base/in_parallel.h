#pragma once

#include <cstddef>
#include <functional>

namespace fulmar {

// Enough to hide the delay of requests.
inline constexpr size_t kThreadsForRequests = 8;

// Calls `action` with each number below `count`, on this thread and others. The first failure stops further calls, and
// is thrown.
void InParallel(size_t count, const std::function<void(size_t)>& action, size_t threads = kThreadsForRequests);

}  // namespace fulmar
