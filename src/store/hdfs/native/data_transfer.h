#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "store/hdfs/hadoop_configuration.h"
#include "store/hdfs/native/blocks.h"
#include "store/hdfs/native/socket.h"

namespace fulmar::store {

enum class BlockOperation : uint8_t { kWrite = 80, kRead = 81, kChecksum = 85 };

// Some values of Hadoop's enumeration Status.
inline constexpr uint64_t kTransferSuccess = 0;
inline constexpr uint64_t kTransferBadChecksum = 2;
inline constexpr uint64_t kTransferGoodChecksum = 6;

// Sends an operation, and returns the BlockOpResponseProto that answers it.
ProtoReader AskDataNode(Socket& socket, BlockOperation operation, const ProtoWriter& arguments);
// Throws kUnavailable unless that answer is a success.
void CheckAnswer(const Socket& socket, const ProtoReader& answer);
// The BaseHeaderProto with which an operation names its block.
ProtoWriter BaseHeader(const Block& block);

// What one client knows of a cluster's DataNodes. A NameNode goes on naming a dead one for ten minutes, so those that
// have lately failed are remembered here. Thread-safe.
class DataTransfer {
 public:
  // The retrier outlives this.
  DataTransfer(const HadoopConfiguration& configuration, const Retrier& retrier);

  // Unique to this object. The NameNode gives it the leases of the files that it writes.
  const std::string& ClientName() const { return client_name_; }
  // The ClientOperationHeaderProto of a read or a write.
  ProtoWriter ClientHeader(const Block& block) const;

  std::unique_ptr<Socket> Connect(const Replica& replica) const;
  // A connection on which an earlier read has ended, or null.
  std::unique_ptr<Socket> Reuse(const Replica& replica) { return idle_.Take(AddressOf(replica)); }
  void Keep(std::unique_ptr<Socket> socket) { idle_.Keep(std::move(socket)); }

  void NoteFailure(const Replica& replica);
  std::vector<Replica> LatelyFailed();
  // The block's replicas in the order in which to try them.
  std::vector<Replica> Candidates(const Block& block);

 private:
  struct Failure {
    Replica replica;
    std::chrono::steady_clock::time_point time;
  };

  const std::string& AddressOf(const Replica& replica) const {
    return uses_host_names_ ? replica.host_address : replica.address;
  }

  const std::string client_name_;
  const bool uses_host_names_;
  const Retrier& retrier_;
  IdleSockets idle_;
  std::mutex mutex_;
  std::map<std::string, Failure> failures_;  // By address.
};

// Whether another DataNode might not fail so.
bool IsFaultOfNode(const Error& error);

}  // namespace fulmar::store
