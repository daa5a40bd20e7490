#include "base/priority.h"

#include <unistd.h>

#include <tuple>

namespace fulmar {
namespace {

constexpr int kNiceness = 5;

}  // namespace

// On Linux, niceness belongs to the thread.
void LowerThreadPriority() { std::ignore = nice(kNiceness); }

}  // namespace fulmar
