#pragma once

#include <chrono>
#include <string>

#include "store/file_system.h"
#include "store/hdfs/native/data_transfer.h"
#include "store/hdfs/native/rpc_client.h"

namespace fulmar::store {

// A file that this client has made, and has the lease of.
struct OpenFile {
  std::string path;
  uint64_t id = 0;
  uint64_t block_bytes = 0;
  uint64_t replication = 0;
  Chunking chunking;
  std::chrono::milliseconds heartbeat_interval;
};

// Writes `size` bytes to the empty file and closes it. Returns the digests of its blocks, as BlockDigester does.
//
// A block whose pipeline fails at its start, or that is only one packet, goes to other DataNodes. A later failure is
// thrown and leaves the file open, to be written anew or removed.
std::string WriteAndClose(RpcClient& rpc, DataTransfer& transfer, const OpenFile& file, Reader& bytes, uint64_t size);

}  // namespace fulmar::store
