#pragma once

#include <duckdb/main/client_context.hpp>
#include <duckdb/parallel/task_scheduler.hpp>
#include <duckdb/storage/buffer_manager.hpp>

namespace fulmar::sql {

// Whether an operator that takes this much on each thread may run natively. Beyond an eighth of the memory limit, the
// work is left to DuckDB, whose operators spill.
inline bool FitsInMemory(duckdb::ClientContext& context, double bytes_per_thread) {
  const auto threads = static_cast<double>(duckdb::TaskScheduler::GetScheduler(context).NumberOfThreads());
  return 8 * bytes_per_thread * threads <=
         static_cast<double>(duckdb::BufferManager::GetBufferManager(context).GetMaxMemory());
}

// Counts one thread's memory against the limit for as long as it lives.
class MemoryReservation {
 public:
  MemoryReservation(duckdb::ClientContext& context, double bytes)
      : buffers_(duckdb::BufferManager::GetBufferManager(context)), bytes_(static_cast<duckdb::idx_t>(bytes)) {
    buffers_.ReserveMemory(bytes_);
  }
  MemoryReservation(const MemoryReservation&) = delete;
  MemoryReservation& operator=(const MemoryReservation&) = delete;
  ~MemoryReservation() { buffers_.FreeReservedMemory(bytes_); }

 private:
  duckdb::BufferManager& buffers_;
  duckdb::idx_t bytes_;
};

}  // namespace fulmar::sql
