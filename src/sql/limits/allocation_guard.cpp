#include "sql/limits/allocation_guard.h"

#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

#include <duckdb/common/local_file_system.hpp>
#include <duckdb/main/client_context_state.hpp>
#include <duckdb/main/config.hpp>
#include <duckdb/planner/extension_callback.hpp>
#include <utility>

#include "base/error.h"
#include "engine/huge_pages.h"
#include "sql/errors.h"
#include "sql/limits/replaced_function.h"
#include "sql/limits/statement_limits.h"

namespace fulmar::sql {
namespace {

constexpr uint64_t kLeastHeadroomBytes = uint64_t{512} << 20;
constexpr uint64_t kShareOfPagesKept = 8;
constexpr size_t kBytesBetweenChecks = size_t{2} << 20;
// An exception from an arbitrary allocation is the last resort, so DuckDB has this long to stop by itself.
constexpr unsigned kChecksAfterInterrupt = 16;
constexpr size_t kLargeBytes = size_t{1} << 20;
constexpr size_t kSpareStackBytes = size_t{256} << 10;
constexpr uint64_t kNoCeiling = UINT64_MAX;

// A sanitizer's own memory would count towards the ceiling.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kIsSanitized = true;
#else
constexpr bool kIsSanitized = false;
#endif

std::atomic<uint64_t> ceiling_bytes = kNoCeiling;
constinit thread_local AllocationGuard::State state;
constinit thread_local uintptr_t stack_floor = 0;

class Refusal final : public std::bad_alloc {
 public:
  explicit Refusal(const duckdb::Exception& cause) : text_(cause.what()) {}

  const char* what() const noexcept override { return text_.what(); }

 private:
  std::runtime_error text_;  // Unlike a string, it is copied without allocating.
};

void FindStackFloor() {
  pthread_attr_t attributes;
  if (stack_floor != 0 || pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  stack_floor = reinterpret_cast<uintptr_t>(lowest) + std::min(kSpareStackBytes, size / 4);
}

bool IsStackLow() { return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) < stack_floor; }

// Resident pages less those of files, which the kernel can drop. Zero where there is no /proc.
uint64_t HeldBytes() {
  static const int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  std::array<char, 128> text{};
  if (pread(file, text.data(), text.size() - 1, 0) <= 0) return 0;
  char* next = text.data();
  std::array<uint64_t, 3> pages{};  // Mapped, resident, and resident for a file.
  for (uint64_t& count : pages) count = std::strtoull(next, &next, 10);
  return (pages[1] - pages[2]) * getpagesize();
}

bool HasRoom(size_t bytes) {
  const uint64_t ceiling = ceiling_bytes.load(std::memory_order_relaxed);
  if (ceiling == kNoCeiling) return true;
  if (bytes > ceiling) return false;
  if (HeldBytes() <= ceiling - bytes) return true;
  // All the allocators keep what earlier statements have freed.
  engine::HugePages::OfProcess().ReleaseAll();
  malloc_trim(0);
  duckdb::Allocator::FlushAll();
  return HeldBytes() <= ceiling - bytes;
}

struct CodeRange {
  uintptr_t begin = 0;
  uintptr_t end = 0;
};

// The loaded segment that holds one of its functions.
CodeRange FindDuckDbCode() {
  CodeRange found{.begin = ReplacedFunction<uintptr_t>("duckdb_library_version")};
  const auto visit = [](dl_phdr_info* library, size_t /*size*/, void* data) {
    CodeRange& range = *static_cast<CodeRange*>(data);
    for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      const uintptr_t begin = library->dlpi_addr + segment.p_vaddr;
      if (segment.p_type != PT_LOAD || range.begin - begin >= segment.p_memsz) continue;
      range = {begin, begin + segment.p_memsz};
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(visit, &found);
  return found;
}

bool MayRefuse(size_t bytes, const void* caller) {
  static const CodeRange code = FindDuckDbCode();
  const auto address = reinterpret_cast<uintptr_t>(caller);
  return state.refusable == Refusable::kAll || bytes >= kLargeBytes || caller == nullptr ||
         (address >= code.begin && address < code.end);
}

[[gnu::noinline]] void Check(size_t bytes, const void* caller) {
  state.bytes_until_check = 0;
  if (!MayRefuse(bytes, caller)) return;
  state.bytes_until_check = kBytesBetweenChecks;
  if (std::uncaught_exceptions() > 0) return;
  const bool is_overdue = state.tasks == 0 && state.is_interrupted != nullptr && (*state.is_interrupted)() &&
                          ++state.checks_since_interrupt > kChecksAfterInterrupt;
  const AllocationGuard unguarded(Refusable::kNone);
  if (is_overdue) throw Refusal(duckdb::InterruptException());
  try {
    try {
      if (IsStackLow()) throw Error(kTooComplex, "the statement or one of its values is nested too deeply");
      RequireRoom(bytes);
    } catch (const Error& error) {
      ThrowForDuckDb(error);
    }
  } catch (const duckdb::Exception& exception) {
    throw Refusal(exception);
  }
}

struct TaskGuard final : duckdb::ClientContextState {
  void OnTaskStart(duckdb::ClientContext& /*context*/) override {
    FindStackFloor();
    ++state.tasks;
  }
  void OnTaskStop(duckdb::ClientContext& /*context*/) override { --state.tasks; }
};

struct AddTaskGuard final : duckdb::ExtensionCallback {
  void OnConnectionOpened(duckdb::ClientContext& context) override {
    context.registered_state->GetOrCreate<TaskGuard>("fulmar_task_guard");
  }
};

uint64_t CeilingFor(uint64_t memory_bytes) {
  duckdb::LocalFileSystem files;
  const uint64_t most_of_machine = duckdb::DBConfig::GetSystemAvailableMemory(files) / 20 * 19;
  if (memory_bytes >= most_of_machine) return memory_bytes;
  return std::min(memory_bytes + std::max(memory_bytes / 2, kLeastHeadroomBytes), most_of_machine);
}

}  // namespace

AllocationGuard::AllocationGuard(Refusable refusable, const std::function<bool()>* is_interrupted)
    : outer_(std::exchange(
          state,
          {.refusable = refusable, .is_interrupted = is_interrupted, .bytes_until_check = kBytesBetweenChecks})) {
  FindStackFloor();
}

AllocationGuard::~AllocationGuard() { state = outer_; }

void GuardAllocations(duckdb::DatabaseInstance& database, std::optional<uint64_t> server_memory_bytes) {
  if (kIsSanitized) return;
  if (server_memory_bytes) {
    ceiling_bytes = CeilingFor(*server_memory_bytes);
    engine::HugePages::OfProcess().KeepAtMost(*server_memory_bytes / kShareOfPagesKept);
  }
  duckdb::ExtensionCallback::Register(database.config, duckdb::make_shared_ptr<AddTaskGuard>());
}

void RequireRoom(size_t bytes) {
  if (HasRoom(bytes)) return;
  throw Error(sqlstate::kOutOfMemory,
              "out of memory: {} MiB more would take the server past its ceiling of {} MiB, which --memory sets",
              (bytes >> 20) + 1, ceiling_bytes.load() >> 20);
}

void NoteAllocation(size_t bytes, const void* caller) {
  if (state.refusable == Refusable::kNone && state.tasks == 0) return;
  if (bytes >= state.bytes_until_check || IsStackLow()) return Check(bytes, caller);
  state.bytes_until_check -= bytes;
}

}  // namespace fulmar::sql
