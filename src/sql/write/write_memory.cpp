#include "sql/write/write_memory.h"

#include <algorithm>

namespace fulmar::sql {
namespace {

// A write takes at most a quarter of the limit. The rest is for its sort and for reading its input.
constexpr size_t kShareDivisor = 4;

}  // namespace

WriteMemory::WriteMemory(duckdb::ClientContext& context, size_t wanted_bytes)
    : buffers_(duckdb::BufferManager::GetBufferManager(context)),
      share_(duckdb::TemporaryMemoryManager::Get(context).Register(context)) {
  share_->SetRemainingSizeAndUpdateReservation(
      context, std::min<size_t>(wanted_bytes, buffers_.GetOperatorMemoryLimit() / kShareDivisor));
}

WriteMemory::~WriteMemory() { buffers_.FreeReservedMemory(counted_bytes_); }

void WriteMemory::RaiseTo(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (bytes <= counted_bytes_) return;
  buffers_.ReserveMemory(bytes - counted_bytes_);
  counted_bytes_ = bytes;
}

}  // namespace fulmar::sql
