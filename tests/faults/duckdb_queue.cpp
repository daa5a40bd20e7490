// Linked into the ThreadSanitizer build. DuckDB hands tasks to its threads through a lock-free queue, inside a library
// that is not instrumented. These stand in front of the queue's two ends, and tell the sanitizer of that order.

#include <dlfcn.h>

extern "C" void __tsan_acquire(void* address);
extern "C" void __tsan_release(void* address);

#define SCHEDULE_TASK \
  "_ZN6duckdb13TaskScheduler12ScheduleTaskERNS_13ProducerTokenENS_10shared_ptrINS_4TaskELb1EEENS_17TaskSchedulerTypeE"
#define SCHEDULE_TASKS                                                                                              \
  "_ZN6duckdb13TaskScheduler13ScheduleTasksERNS_13ProducerTokenERNS_6vectorINS_10shared_ptrINS_4TaskELb1EEELb1ESaI" \
  "S6_EEENS_17TaskSchedulerTypeE"
#define EXECUTE_TASK "_ZN6duckdb12ExecutorTask7ExecuteENS_17TaskExecutionModeE"

void ScheduleTask(void* scheduler, void* producer, void* task, int pool) asm(SCHEDULE_TASK);
void ScheduleTasks(void* scheduler, void* producer, void* tasks, int pool) asm(SCHEDULE_TASKS);
int ExecuteTask(void* task, int mode) asm(EXECUTE_TASK);

namespace {

char queue;

template <typename Function>
Function* Real(Function* /*stand_in*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

void ScheduleTask(void* scheduler, void* producer, void* task, int pool) {
  __tsan_release(&queue);
  Real(ScheduleTask, SCHEDULE_TASK)(scheduler, producer, task, pool);
}

void ScheduleTasks(void* scheduler, void* producer, void* tasks, int pool) {
  __tsan_release(&queue);
  Real(ScheduleTasks, SCHEDULE_TASKS)(scheduler, producer, tasks, pool);
}

int ExecuteTask(void* task, int mode) {
  __tsan_acquire(&queue);
  return Real(ExecuteTask, EXECUTE_TASK)(task, mode);
}
