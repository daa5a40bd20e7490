#pragma once

#include <atomic>
#include <chrono>
#include <string>

#include "store/file_system.h"
#include "store/hdfs/native/data_transfer.h"
#include "store/hdfs/native/rpc_client.h"

namespace fulmar::store {

// A NameNode closes a file only once the DataNodes have told it of the last block. This learns how long that takes, so
// that most writers need ask only once. Thread-safe.
class ClosingDelay {
 public:
  std::chrono::microseconds Get() const { return std::chrono::microseconds(microseconds_); }
  void Learn(bool was_enough);

 private:
  std::atomic<int64_t> microseconds_ = 0;
};

// A file that this client has made, and has the lease of.
struct OpenFile {
  std::string path;
  uint64_t id = 0;
  uint64_t block_bytes = 0;
  uint64_t replication = 0;
  Chunking chunking;
  std::chrono::milliseconds heartbeat_interval;
  ClosingDelay& closing_delay;
};

// Writes `size` bytes to the empty file and closes it. Returns the digests of its blocks, as BlockDigester does.
//
// A block whose pipeline fails at its start, or that is only one packet, goes to other DataNodes. A later failure is
// thrown and leaves the file open, to be written anew or removed.
std::string WriteAndClose(RpcClient& rpc, DataTransfer& transfer, const OpenFile& file, Reader& bytes, uint64_t size);

}  // namespace fulmar::store
