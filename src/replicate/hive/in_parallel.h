#pragma once

#include <cstddef>
#include <functional>

namespace fulmar::replicate::hive {

// Calls `action` with each number below `count`, on enough threads to hide the delay of requests. The first failure
// stops further calls, and is thrown.
void InParallel(size_t count, const std::function<void(size_t)>& action);

}  // namespace fulmar::replicate::hive
