#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "catalog/table_definition.h"
#include "catalog/tablet_record.h"
#include "table/order_check.h"
#include "table/row_block.h"
#include "table/tablet_cutter.h"

namespace fulmar::table {

// Turns the rows of one statement into stored tablets. Thread-safe, and has no threads of its own.
//
// Rows arrive in numbered batches. One thread adds the blocks of a batch, in order, while other threads add other
// batches. The tablets hold the rows in the order of their batches, and are cut without regard to where a batch ends.
// Rows must already be in the table's order, which is checked.
//
// Each producer follows NextStep before it adds a block. That keeps the rows held within the memory allowed, but for
// the tablet that the first unfinished batch is filling. Any exception means that the write has failed.
class BulkWriter {
 public:
  // Makes a tablet durable. Called by many threads at once.
  using StoreFunction = std::function<catalog::TabletRecord(format::EncodedTablet, Partition)>;

  enum class Step : uint8_t {
    kAdd,
    // Call WriteOne, then ask again.
    kWrite,
    // Ask again once another thread has returned from WriteOne or CompleteBatchesBefore.
    kWait,
  };

  // The memory with which `threads` threads all keep busy on tablets of full size.
  static size_t MemoryWanted(size_t threads);

  // With little memory, tablets are smaller than usual.
  BulkWriter(const catalog::TableDefinition& table, size_t threads, size_t memory_bytes, StoreFunction store);

  Step NextStep(uint64_t batch) const;
  // These two return how many more tablets are ready for WriteOne because of the call.
  size_t Add(uint64_t batch, RowBlock block);
  // Promises that no batch with a lower number gets more rows.
  size_t CompleteBatchesBefore(uint64_t batch);
  // Encodes and stores a tablet on the calling thread. False when none is ready.
  bool WriteOne();

  // The most memory that rows, encoding and finished records have taken at one time.
  size_t PeakBytes() const;

  // Once all rows are added: writes what is left, waits for the threads that are in WriteOne, and returns all tablets,
  // in order, for the caller to commit. Throws if any of them could not be written.
  std::vector<catalog::TabletRecord> Finish();

 private:
  void PassToCutter(RowSlice slice);
  void UpdatePeak();

  const format::TabletLayout layout_;
  const OrderCheck order_;
  const StoreFunction store_;
  const size_t threads_;
  const size_t max_held_bytes_;

  mutable std::mutex mutex_;
  // The first batch that may still get rows. Its rows go to the cutter, and those of later batches wait.
  uint64_t head_batch_ = 0;
  std::map<uint64_t, std::vector<RowSlice>> later_batches_;
  TabletCutter cutter_;
  RowSlice last_in_cutter_;
  // Rows that have been added and not yet stored, and the part of them that is being encoded.
  size_t held_bytes_ = 0;
  size_t writing_bytes_ = 0;
  size_t record_bytes_ = 0;
  size_t peak_bytes_ = 0;
  std::vector<catalog::TabletRecord> records_;
  std::exception_ptr failure_;
  std::condition_variable write_ended_;
};

}  // namespace fulmar::table
