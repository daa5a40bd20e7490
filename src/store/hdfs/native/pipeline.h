#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "store/hdfs/native/data_transfer.h"
#include "store/http/digests.h"

namespace fulmar::store {

// Writes one new block through the chain of its DataNodes. The last checks each chunk against its CRC, and every one
// acknowledges each packet. A failure, kUnavailable or kChecksumMismatch, ends the pipeline. For one thread at a time.
class Pipeline {
 public:
  // `transfer` outlives this. The block has a replica, and `size` is what it is going to hold.
  Pipeline(DataTransfer& transfer, Block block, uint64_t size, Chunking chunking);

  void Open();
  // Whole chunks, but at the block's end.
  void Send(std::string_view data);
  // Keeps the DataNodes waiting, if nothing was sent for `interval`.
  void KeepAlive(std::chrono::milliseconds interval);
  // Returns once every DataNode has the whole block, and gives its digest in hexadecimal.
  std::string Finish();

  // With the size that has been sent.
  const Block& Written() const { return block_; }
  // After a failure, the DataNode that seems to be at fault.
  const Replica& Culprit() const { return block_.replicas[culprit_]; }

 private:
  void SendPacket(int64_t number, bool is_last, std::string_view crcs, std::string_view data);
  void ReceiveAcknowledgement();

  DataTransfer& transfer_;
  Block block_;
  const uint64_t final_size_;
  const Chunking chunking_;
  const std::unique_ptr<Socket> socket_;
  Md5 digest_;
  int64_t sent_packets_ = 0;
  int64_t acknowledged_packets_ = 0;
  std::chrono::steady_clock::time_point last_sending_;
  size_t culprit_ = 0;
};

}  // namespace fulmar::store
