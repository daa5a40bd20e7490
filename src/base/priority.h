#pragma once

#include <cstdint>

namespace fulmar {

enum class Priority : uint8_t { kNormal, kLow };

// Makes the calling thread, and those that it starts, give way to threads of normal priority. It can't be undone.
void LowerThreadPriority();

}  // namespace fulmar
