// An operation is a version of two bytes, a code of one, and a message after its length. A block's bytes then travel in
// packets, of which the last is empty:
//   4 bytes  the size of the CRCs and the data, and four more
//   2 bytes  the size of the header
//   a PacketHeaderProto, the CRC of each chunk, and the data

#include "store/hdfs/native/data_transfer.h"

#include <algorithm>

#include "store/http/digests.h"
#include "store/surroundings.h"

namespace fulmar::store {
namespace {

constexpr uint64_t kProtocolVersion = 28;
// A DataNode waits 4 s for a further operation.
constexpr std::chrono::seconds kIdleLifetime{3};
constexpr std::chrono::minutes kFailureMemory{5};

}  // namespace

ProtoReader AskDataNode(Socket& socket, BlockOperation operation, const ProtoWriter& arguments) {
  socket.Send(BigEndian(kProtocolVersion, 2) + static_cast<char>(operation), arguments.Delimited());
  return ProtoReader(socket.ReceiveDelimited());
}

void CheckAnswer(const Socket& socket, const ProtoReader& answer) {
  constexpr uint64_t kBadToken = 5;
  const uint64_t status = answer.Number(1);
  if (status == kTransferSuccess) return;
  std::string reason = status == kBadToken ? "it did not take the block's token" : answer.BytesOrEmpty(5);
  if (const std::string link = answer.BytesOrEmpty(2); !link.empty()) reason = "it could not write to " + link;
  throw Error(kUnavailable, "the DataNode {} refused, with status {}: {}", socket.Address(), status, reason);
}

ProtoWriter BaseHeader(const Block& block) { return ProtoWriter().Message(1, block.Encode()).Bytes(2, block.token); }

DataTransfer::DataTransfer(const HadoopConfiguration& configuration, const Retrier& retrier)
    : client_name_("fulmar_" + RandomId()),
      uses_host_names_(configuration.GetFlag("dfs.client.use.datanode.hostname", false)),
      retrier_(retrier),
      idle_(kIdleLifetime) {}

ProtoWriter DataTransfer::ClientHeader(const Block& block) const {
  return ProtoWriter().Message(1, BaseHeader(block)).Bytes(2, client_name_);
}

std::unique_ptr<Socket> DataTransfer::Connect(const Replica& replica) const {
  return std::make_unique<Socket>(AddressOf(replica), retrier_);
}

void DataTransfer::NoteFailure(const Replica& replica) {
  const std::scoped_lock lock(mutex_);
  failures_[replica.address] = {replica, std::chrono::steady_clock::now()};
}

std::vector<Replica> DataTransfer::LatelyFailed() {
  const std::scoped_lock lock(mutex_);
  const auto oldest = std::chrono::steady_clock::now() - kFailureMemory;
  std::erase_if(failures_, [&](const auto& entry) { return entry.second.time < oldest; });
  std::vector<Replica> replicas;
  replicas.reserve(failures_.size());
  for (const auto& [address, failure] : failures_) replicas.push_back(failure.replica);
  return replicas;
}

std::vector<Replica> DataTransfer::Candidates(const Block& block) {
  const std::vector<Replica> failed = LatelyFailed();
  std::vector<Replica> replicas = block.replicas;
  std::ranges::stable_partition(replicas, [&](const Replica& replica) {
    return std::ranges::find(failed, replica.address, &Replica::address) == failed.end();
  });
  return replicas;
}

bool IsFaultOfNode(const Error& error) { return error.State() == kUnavailable || error.State() == kChecksumMismatch; }

}  // namespace fulmar::store
