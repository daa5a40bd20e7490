#include "base/priority.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace fulmar {
namespace {

// About a tenth of a core that a normal thread also wants.
constexpr int kAddedNiceness = 10;
constexpr int kGreatestNiceness = 19;
// How long a normal thread may have to wait for the core. Kernels before 6.12 ignore it.
constexpr uint64_t kSliceNanoseconds = 100'000;

// The first version of the kernel's sched_attr, which older C libraries don't declare.
struct Scheduling {
  uint32_t size = sizeof(Scheduling);
  uint32_t policy = SCHED_BATCH;
  uint64_t flags = 0;
  int32_t niceness = 0;
  uint32_t real_time_priority = 0;
  uint64_t slice_nanoseconds = kSliceNanoseconds;
  uint64_t deadline = 0;
  uint64_t period = 0;
};

}  // namespace

// It is relative to the process's first thread, so a second call changes nothing.
void LowerThreadPriority() {
  const Scheduling scheduling{.niceness =
                                  std::min(getpriority(PRIO_PROCESS, getpid()) + kAddedNiceness, kGreatestNiceness)};
  syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

}  // namespace fulmar
