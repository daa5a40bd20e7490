#include "table/bulk_writer.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "format/tablet_writer.h"

namespace fulmar::table {
namespace {

// Encoding a tablet takes as much memory again as its rows do, so rows get half of what is allowed.
constexpr size_t kMemoryPerHeldByte = 2;
// One tablet must be able to fill while another is encoded.
constexpr size_t kFewestHeldTablets = 2;

}  // namespace

size_t BulkWriter::MemoryWanted(size_t threads) {
  return (threads + kFewestHeldTablets) * format::kDefaultTabletBytes * kMemoryPerHeldByte;
}

BulkWriter::BulkWriter(const catalog::TableDefinition& table, size_t threads, size_t memory_bytes, StoreFunction store)
    : layout_(table.Layout()),
      order_(table),
      store_(std::move(store)),
      threads_(threads),
      max_held_bytes_(memory_bytes / kMemoryPerHeldByte),
      cutter_(table.tablet_rows, std::min(format::kDefaultTabletBytes, max_held_bytes_ / kFewestHeldTablets)) {}

BulkWriter::Step BulkWriter::NextStep(uint64_t batch) const {
  const std::scoped_lock lock(mutex_);
  const bool is_full = held_bytes_ > max_held_bytes_;
  // A thread that encodes holds up the batches after its own. Ready tablets are left in reserve so that the other
  // threads have work meanwhile.
  if (cutter_.Ready() > (is_full ? 0 : threads_)) return Step::kWrite;
  // With nothing being written, only more rows of the head batch can lead to memory being freed.
  const bool must_go_on = batch <= head_batch_ && writing_bytes_ == 0;
  return is_full && !must_go_on ? Step::kWait : Step::kAdd;
}

size_t BulkWriter::Add(uint64_t batch, RowBlock block) {
  std::vector<RowSlice> slices = SplitAtPartitionChanges(std::move(block));
  size_t bytes = 0;
  for (const RowSlice& slice : slices) {
    order_.Within(slice);
    bytes += slice.Bytes();
  }

  const std::scoped_lock lock(mutex_);
  held_bytes_ += bytes;
  UpdatePeak();
  const size_t closed = cutter_.Closed();
  for (RowSlice& slice : slices) {
    if (batch <= head_batch_) {
      PassToCutter(std::move(slice));
    } else {
      later_batches_[batch].push_back(std::move(slice));
    }
  }
  return cutter_.Closed() - closed;
}

size_t BulkWriter::CompleteBatchesBefore(uint64_t batch) {
  const std::scoped_lock lock(mutex_);
  head_batch_ = std::max(head_batch_, batch);
  const size_t closed = cutter_.Closed();
  while (!later_batches_.empty() && later_batches_.begin()->first <= head_batch_) {
    auto released = later_batches_.extract(later_batches_.begin());
    for (RowSlice& slice : released.mapped()) PassToCutter(std::move(slice));
  }
  return cutter_.Closed() - closed;
}

bool BulkWriter::WriteOne() {
  std::unique_lock lock(mutex_);
  if (cutter_.Ready() == 0) return false;
  TabletRows tablet = cutter_.Take();
  const size_t number = tablet.number;
  const size_t bytes = tablet.bytes;
  records_.emplace_back();
  writing_bytes_ += bytes;
  UpdatePeak();
  lock.unlock();

  catalog::TabletRecord record;
  try {
    record = store_(format::EncodeTablet(layout_, Concatenate(std::move(tablet.slices))), std::move(tablet.partition));
  } catch (...) {
    lock.lock();
    failure_ = std::current_exception();
    write_ended_.notify_all();
    throw;
  }

  lock.lock();
  writing_bytes_ -= bytes;
  held_bytes_ -= bytes;
  record_bytes_ += sizeof(record) + record.summary.columns.size() * sizeof(format::ColumnSummary);
  records_[number] = std::move(record);
  write_ended_.notify_all();
  return true;
}

size_t BulkWriter::PeakBytes() const {
  const std::scoped_lock lock(mutex_);
  return peak_bytes_;
}

std::vector<catalog::TabletRecord> BulkWriter::Finish() {
  CompleteBatchesBefore(std::numeric_limits<uint64_t>::max());
  std::unique_lock lock(mutex_);
  cutter_.Cut();
  last_in_cutter_ = {};
  lock.unlock();
  while (WriteOne()) {
  }
  lock.lock();
  write_ended_.wait(lock, [&] { return writing_bytes_ == 0 || failure_ != nullptr; });
  if (failure_ != nullptr) std::rethrow_exception(failure_);
  return std::move(records_);
}

void BulkWriter::PassToCutter(RowSlice slice) {
  if (last_in_cutter_.block != nullptr) order_.Between(last_in_cutter_, slice);
  last_in_cutter_ = slice;
  cutter_.Add(std::move(slice));
}

void BulkWriter::UpdatePeak() { peak_bytes_ = std::max(peak_bytes_, held_bytes_ + writing_bytes_ + record_bytes_); }

}  // namespace fulmar::table
