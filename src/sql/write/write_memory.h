#pragma once

#include <duckdb/storage/buffer_manager.hpp>
#include <duckdb/storage/temporary_memory_manager.hpp>
#include <mutex>

namespace fulmar::sql {

// The share of DuckDB's memory limit that one write uses for rows that are not yet encoded. Thread-safe.
class WriteMemory {
 public:
  // Sorts and joins, in this statement and others, plan with what remains.
  WriteMemory(duckdb::ClientContext& context, size_t wanted_bytes);
  ~WriteMemory();
  WriteMemory(const WriteMemory&) = delete;
  WriteMemory& operator=(const WriteMemory&) = delete;

  size_t Allowed() const { return share_->GetReservation(); }

  // Counts `bytes` in all against the limit, which may make DuckDB spill, or throw. The count never falls, because
  // the allocator keeps what the write frees.
  void RaiseTo(size_t bytes);

 private:
  duckdb::BufferManager& buffers_;
  const duckdb::unique_ptr<duckdb::TemporaryMemoryState> share_;
  std::mutex mutex_;
  size_t counted_bytes_ = 0;
};

}  // namespace fulmar::sql
