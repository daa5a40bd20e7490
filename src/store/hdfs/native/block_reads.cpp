#include "store/hdfs/native/block_reads.h"

#include <algorithm>
#include <optional>

#include "store/hdfs/block_digests.h"

namespace fulmar::store {
namespace {

// The replicas of one block that have not failed yet.
class Replicas {
 public:
  Replicas(DataTransfer& transfer, const std::string& url, const Block& block)
      : transfer_(transfer), url_(url), block_(block), replicas_(transfer.Candidates(block)) {}

  // Calls `action` with one after another, until it succeeds.
  template <typename Action>
  auto Try(const Action& action) {
    for (;; replicas_.erase(replicas_.begin())) {
      if (replicas_.empty()) throw Failure();
      try {
        return action(replicas_.front());
      } catch (const Error& error) {
        if (!IsFaultOfNode(error)) throw;
        transfer_.NoteFailure(replicas_.front());
        if (!failure_ || failure_->State() != kChecksumMismatch) failure_ = error;
      }
    }
  }

 private:
  Error Failure() const {
    if (!failure_) return {kUnavailable, "no DataNode has the block {} of {}", block_.id, url_};
    return {failure_->State(), "can't read the block {} of {}: {}", block_.id, url_, failure_->what()};
  }

  DataTransfer& transfer_;
  const std::string& url_;
  const Block& block_;
  std::vector<Replica> replicas_;
  std::optional<Error> failure_;
};

// A range of a block, from one DataNode. That sends whole chunks, and so perhaps more at each end.
class ReplicaReader {
 public:
  ReplicaReader(DataTransfer& transfer, const Replica& replica, const Block& block, uint64_t start, uint64_t end)
      : transfer_(transfer), socket_(transfer.Reuse(replica)), position_(start), end_(end) {
    const ProtoWriter request =
        ProtoWriter().Message(1, transfer.ClientHeader(block)).Number(2, start).Number(3, end - start);
    std::optional<ProtoReader> answer = socket_ ? AskAgain(request) : std::nullopt;
    if (!answer) {
      socket_ = transfer.Connect(replica);
      answer = AskDataNode(*socket_, BlockOperation::kRead, request);
    }
    CheckAnswer(*socket_, *answer);
    const ProtoReader checksum = answer->Message(4).Message(1);
    chunking_ = ReadChunking(checksum.Number(1), checksum.Number(2));
    packet_offset_ = start - (start % chunking_.chunk_bytes);
  }

  bool HasCrcs() const { return chunking_.kind != CrcKind::kNone; }

  // At least one byte. Only while some are left.
  size_t Read(std::span<char> buffer) {
    if (unread_.empty()) {
      const uint64_t skipped = position_ - packet_offset_;
      const std::string_view data = ReceivePacket();
      if (data.size() <= skipped) throw Error(kUnavailable, "{} ended a block early", socket_->Address());
      unread_ = data.substr(skipped, end_ - position_);
    }
    const size_t count = unread_.copy(buffer.data(), buffer.size());
    unread_.remove_prefix(count);
    position_ += count;
    if (position_ == end_) Finish();
    return count;
  }

 private:
  // Nothing if the DataNode has just closed the kept connection, which is no fault.
  std::optional<ProtoReader> AskAgain(const ProtoWriter& request) {
    try {
      return AskDataNode(*socket_, BlockOperation::kRead, request);
    } catch (const Error& error) {
      if (error.State() != kUnavailable) throw;
      return std::nullopt;
    }
  }

  std::string_view ReceivePacket() {
    const uint64_t size = socket_->ReceiveBigEndian(4) - 4;
    const ProtoReader header(socket_->Receive(socket_->ReceiveBigEndian(2)));
    const uint64_t data_bytes = header.Number(4);
    if (data_bytes > size || (data_bytes > 0 && header.Number(1) != packet_offset_)) {
      throw Error(kUnavailable, "{} sent a packet that was not asked for", socket_->Address());
    }
    const std::string_view payload = socket_->Receive(size);
    const std::string_view data = payload.substr(size - data_bytes);
    if (payload.substr(0, size - data_bytes) != chunking_.Crcs(data)) {
      throw Error(kChecksumMismatch, "the bytes from {} do not match their checksums", socket_->Address());
    }
    packet_offset_ += data_bytes;
    return data;
  }

  void Finish() {
    if (!ReceivePacket().empty()) throw Error(kUnavailable, "{} sent more than was asked for", socket_->Address());
    socket_->Send(ProtoWriter().Number(1, kTransferGoodChecksum).Delimited());
    transfer_.Keep(std::move(socket_));
  }

  DataTransfer& transfer_;
  std::unique_ptr<Socket> socket_;
  Chunking chunking_;
  uint64_t position_;
  const uint64_t end_;
  uint64_t packet_offset_ = 0;  // Of the next one.
  std::string_view unread_;     // In the socket's buffer.
};

class BlockStream final : public ByteStream {
 public:
  BlockStream(DataTransfer& transfer, std::string url, std::vector<Block> blocks, uint64_t offset, uint64_t size,
              bool& has_crcs)
      : has_crcs_(has_crcs),
        transfer_(transfer),
        url_(std::move(url)),
        blocks_(std::move(blocks)),
        position_(offset),
        end_(offset + size) {}

  size_t Read(std::span<char> buffer) override {
    if (position_ == end_) return 0;
    const Block& block = PresentBlock();
    const uint64_t stop = std::min(end_, block.offset + block.size);
    if (!replicas_) replicas_ = std::make_unique<Replicas>(transfer_, url_, block);
    const size_t count = replicas_->Try([&](const Replica& replica) {
      // A reader that throws is dropped.
      std::unique_ptr<ReplicaReader> reader = std::move(reader_);
      if (!reader) {
        reader =
            std::make_unique<ReplicaReader>(transfer_, replica, block, position_ - block.offset, stop - block.offset);
      }
      const size_t read = reader->Read(buffer);
      has_crcs_ &= reader->HasCrcs();
      reader_ = std::move(reader);
      return read;
    });
    position_ += count;
    if (position_ == stop) {
      reader_.reset();
      replicas_.reset();
    }
    return count;
  }

 private:
  const Block& PresentBlock() {
    while (index_ < blocks_.size() && blocks_[index_].offset + blocks_[index_].size <= position_) ++index_;
    if (index_ == blocks_.size() || blocks_[index_].offset > position_) {
      throw Error(kUnavailable, "the NameNode named no block for byte {} of {}", position_, url_);
    }
    return blocks_[index_];
  }

  bool& has_crcs_;
  DataTransfer& transfer_;
  const std::string url_;
  const std::vector<Block> blocks_;
  uint64_t position_;
  const uint64_t end_;
  size_t index_ = 0;
  std::unique_ptr<Replicas> replicas_;
  std::unique_ptr<ReplicaReader> reader_;
};

struct BlockChecksum {
  Chunking chunking;
  uint64_t chunks = 0;
  std::string digest;
};

BlockChecksum AskChecksum(DataTransfer& transfer, const std::string& url, const Block& block) {
  return Replicas(transfer, url, block).Try([&](const Replica& replica) {
    const std::unique_ptr<Socket> socket = transfer.Connect(replica);
    const ProtoReader answer =
        AskDataNode(*socket, BlockOperation::kChecksum, ProtoWriter().Message(1, BaseHeader(block)));
    CheckAnswer(*socket, answer);
    const ProtoReader checksum = answer.Message(3);
    return BlockChecksum{ReadChunking(checksum.Number(4), checksum.Number(1)), checksum.Number(2), checksum.Bytes(3)};
  });
}

}  // namespace

std::unique_ptr<ByteStream> ReadBlocks(DataTransfer& transfer, std::string url, std::vector<Block> blocks,
                                       uint64_t offset, uint64_t size, bool& has_crcs) {
  return std::make_unique<BlockStream>(transfer, std::move(url), std::move(blocks), offset, size, has_crcs);
}

HdfsChecksum ChecksumOfBlocks(DataTransfer& transfer, const std::string& url, std::span<const Block> blocks) {
  BlockChecksum first{.chunking = {CrcKind::kCrc32, 0}};
  Part whole;
  for (const Block& block : blocks) {
    const BlockChecksum checksum = AskChecksum(transfer, url, block);
    if (&block == blocks.data()) first = checksum;
    if (checksum.chunking != first.chunking || checksum.chunking.kind == CrcKind::kNone) return {};
    whole.receipt += Hex(checksum.digest);
  }
  const uint64_t chunks = blocks.size() > 1 ? first.chunks : 0;
  const auto [kind, chunk_bytes] = first.chunking;
  return {fmt::format("MD5-of-{}MD5-of-{}{}", chunks, chunk_bytes, kind == CrcKind::kCrc32c ? "CRC32C" : "CRC32"),
          fmt::format("{:08x}{:016x}{}", chunk_bytes, chunks, FileDigest({&whole, 1}))};
}

}  // namespace fulmar::store
