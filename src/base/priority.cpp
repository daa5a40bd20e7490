#include "base/priority.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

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

// About a tenth of a millisecond of scanning, and enough such offers to outlast a tick.
constexpr unsigned kCallsBetweenOffers = 16;
constexpr int kOffersForARequest = 128;

std::atomic<int> offers_owed = 0;
constinit thread_local Priority own_priority = Priority::kNormal;

}  // namespace

// It is relative to the process's first thread, so a second call changes nothing.
void LowerThreadPriority() {
  const Scheduling scheduling{.niceness =
                                  std::min(getpriority(PRIO_PROCESS, getpid()) + kAddedNiceness, kGreatestNiceness)};
  syscall(SYS_sched_setattr, 0, &scheduling, 0);
  own_priority = Priority::kLow;
}

void SetThreadPriority(Priority priority) {
  own_priority = priority;
  if (priority == Priority::kLow) LowerThreadPriority();
}

Priority ThreadPriority() { return own_priority; }

void NoteLargeWork() {
  if (own_priority == Priority::kProvisional) LowerThreadPriority();
}

// It seldom writes, so that the threads which serve requests don't contend.
void NoteSmallRequest() {
  if (offers_owed.load(std::memory_order_relaxed) > kOffersForARequest / 2) return;
  offers_owed.store(kOffersForARequest, std::memory_order_relaxed);
}

void GiveWay() {
  constinit thread_local unsigned calls = 0;
  if (++calls % kCallsBetweenOffers != 0 || offers_owed.load(std::memory_order_relaxed) <= 0) return;
  // The kernel is asked, since DuckDB's threads only inherit their priority.
  if (sched_getscheduler(0) != SCHED_BATCH) return;
  offers_owed.fetch_sub(1, std::memory_order_relaxed);
  sched_yield();
}

}  // namespace fulmar
