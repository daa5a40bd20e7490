#include "store/hdfs/native/pipeline.h"

#include <algorithm>
#include <utility>

namespace fulmar::store {
namespace {

constexpr uint64_t kCreatingStage = 6;
constexpr int64_t kHeartbeatNumber = -1;
constexpr int64_t kMostUnacknowledgedPackets = 64;

}  // namespace

Pipeline::Pipeline(DataTransfer& transfer, Block block, uint64_t size, Chunking chunking)
    : transfer_(transfer),
      block_(std::move(block)),
      final_size_(size),
      chunking_(chunking),
      socket_(transfer.Connect(block_.replicas[0])) {}

void Pipeline::Open() {
  const std::vector<Replica>& replicas = block_.replicas;
  // The DataNodes set that much space aside.
  block_.size = final_size_;
  ProtoWriter request;
  request.Message(1, transfer_.ClientHeader(block_)).Number(4, kCreatingStage).Number(5, replicas.size());
  block_.size = 0;
  // The least and most bytes that the replicas already have, and a generation for recovering them.
  request.Number(6, 0).Number(7, 0).Number(8, 0);
  request.Message(9, ProtoWriter().Number(1, static_cast<uint64_t>(chunking_.kind)).Number(2, chunking_.chunk_bytes));
  request.Number(11, replicas[0].storage_type).Bytes(16, replicas[0].storage_id);
  for (const Replica& later : std::span(replicas).subspan(1)) {
    request.Bytes(2, later.node).Number(12, later.storage_type).Bytes(17, later.storage_id);
  }
  const ProtoReader answer = AskDataNode(*socket_, BlockOperation::kWrite, request);
  const auto broken = std::ranges::find(replicas, answer.BytesOrEmpty(2), &Replica::address);
  if (broken != replicas.end()) culprit_ = broken - replicas.begin();
  CheckAnswer(*socket_, answer);
}

void Pipeline::Send(std::string_view data) {
  const std::string crcs = chunking_.Crcs(data);
  digest_.Add(crcs);
  SendPacket(sent_packets_++, false, crcs, data);
  block_.size += data.size();
  while (sent_packets_ - acknowledged_packets_ > kMostUnacknowledgedPackets) ReceiveAcknowledgement();
}

void Pipeline::KeepAlive(std::chrono::milliseconds interval) {
  if (std::chrono::steady_clock::now() - last_sending_ >= interval) SendPacket(kHeartbeatNumber, false, "", "");
}

std::string Pipeline::Finish() {
  SendPacket(sent_packets_++, true, "", "");
  while (acknowledged_packets_ < sent_packets_) ReceiveAcknowledgement();
  return Hex(digest_.Finish());
}

void Pipeline::SendPacket(int64_t number, bool is_last, std::string_view crcs, std::string_view data) {
  ProtoWriter header;
  header.Fixed64(1, number == kHeartbeatNumber ? 0 : block_.size).Fixed64(2, number);
  header.Number(3, is_last ? 1 : 0).Fixed32(4, data.size());
  std::string head = BigEndian(4 + crcs.size() + data.size(), 4) + BigEndian(header.Encoded().size(), 2);
  try {
    socket_->Send(head.append(header.Encoded()).append(crcs), data);
  } catch (const Error& error) {
    // A DataNode that broke off may first have said why.
    while (error.State() == kUnavailable && !socket_->IsQuiet()) ReceiveAcknowledgement();
    throw;
  }
  last_sending_ = std::chrono::steady_clock::now();
}

void Pipeline::ReceiveAcknowledgement() {
  const ProtoReader acknowledgement(socket_->ReceiveDelimited());
  const std::vector<uint64_t> replies = acknowledgement.AllNumbers(2);
  for (size_t index = 0; index < block_.replicas.size(); ++index) {
    if (index < replies.size() && replies[index] == kTransferSuccess) continue;
    culprit_ = index;
    if (index < replies.size() && replies[index] == kTransferBadChecksum) {
      throw Error(kChecksumMismatch, "the bytes that reached {} do not match their checksums", Culprit().address);
    }
    throw Error(kUnavailable, "the DataNode {} did not take a packet", Culprit().address);
  }
  const int64_t number = acknowledgement.Signed(1);
  if (number != kHeartbeatNumber && number != acknowledged_packets_++) {
    throw Error(kUnavailable, "the DataNode {} acknowledged another packet", socket_->Address());
  }
}

}  // namespace fulmar::store
