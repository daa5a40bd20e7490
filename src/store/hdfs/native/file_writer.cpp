#include "store/hdfs/native/file_writer.h"

#include <algorithm>
#include <optional>
#include <thread>
#include <utility>

#include "store/hdfs/native/pipeline.h"

namespace fulmar::store {
namespace {

constexpr uint64_t kPacketBytes = 256 << 10;
constexpr std::string_view kNoDataNodeLeft = "could only be";
constexpr std::chrono::microseconds kShortestClosingPause{1000};
constexpr std::chrono::microseconds kLongestClosingPause{200'000};

class FileWriter {
 public:
  FileWriter(RpcClient& rpc, DataTransfer& transfer, const OpenFile& file, Reader& bytes)
      : rpc_(rpc), transfer_(transfer), file_(file), bytes_(bytes) {}

  std::string Write(uint64_t size) {
    const uint64_t chunk_bytes = file_.chunking.chunk_bytes;
    const uint64_t packet_bytes = std::max<uint64_t>(kPacketBytes / chunk_bytes, 1) * chunk_bytes;
    buffer_.resize(std::clamp<uint64_t>(size, 1, packet_bytes));
    // Even the reader of an empty file is asked once, since it has its check to make.
    if (size == 0 && bytes_.Read(buffer_) > 0) throw OtherSize();
    for (uint64_t offset = 0; offset < size; offset += file_.block_bytes) {
      WriteBlock(std::min(file_.block_bytes, size - offset));
    }
    Close();
    return std::move(digests_);
  }

 private:
  void WriteBlock(uint64_t size) {
    const std::string_view first = NextPacket(size);
    const bool is_alone = first.size() == size;
    for (unsigned failures = 1;; ++failures) {
      pipeline_ = std::make_unique<Pipeline>(transfer_, Allocate(), size, file_.chunking);
      try {
        OnPipeline([&] {
          pipeline_->Open();
          pipeline_->Send(first);
          if (is_alone) EndBlock();
        });
        break;
      } catch (const Error& error) {
        if (error.State() != kUnavailable || !rpc_.Retries().PauseAfter(failures)) throw;
        Abandon(std::exchange(pipeline_, nullptr)->Written());
      }
    }
    while (pipeline_) {
      const uint64_t left = size - pipeline_->Written().size;
      const std::string_view packet = NextPacket(left);
      OnPipeline([&] {
        pipeline_->Send(packet);
        if (packet.size() == left) EndBlock();
      });
    }
  }

  void EndBlock() {
    digests_ += pipeline_->Finish();
    last_block_ = std::exchange(pipeline_, nullptr)->Written();
  }

  // Tells a DataNode's failure from the source's.
  void OnPipeline(const auto& action) {
    try {
      action();
    } catch (const Error& error) {
      if (!IsFaultOfNode(error)) throw;
      transfer_.NoteFailure(pipeline_->Culprit());
      failed_.push_back(pipeline_->Culprit());
      throw;
    }
  }

  std::string_view NextPacket(uint64_t most_bytes) {
    const std::span<char> packet = std::span(buffer_).first(std::min<uint64_t>(buffer_.size(), most_bytes));
    for (size_t filled = 0; filled < packet.size();) {
      // Under a bandwidth limit, a packet may take longer to fill than a DataNode waits.
      if (pipeline_) OnPipeline([&] { pipeline_->KeepAlive(file_.heartbeat_interval); });
      const size_t count = bytes_.Read(packet.subspan(filled));
      if (count == 0) throw OtherSize();
      filled += count;
    }
    return {packet.data(), packet.size()};
  }

  // The DataNodes that failed other files are avoided only if that costs no replica, and those that failed this one
  // unless it leaves none.
  Block Allocate() {
    if (const std::vector<Replica> suspects = transfer_.LatelyFailed(); !suspects.empty()) {
      if (const auto block = AddBlockAvoiding(suspects)) {
        if (block->replicas.size() >= file_.replication) return *block;
        Abandon(*block);
      }
    }
    if (const auto block = failed_.empty() ? std::nullopt : AddBlockAvoiding(failed_)) return *block;
    return BlockIn(rpc_.Call(Addition({})));
  }

  std::optional<Block> AddBlockAvoiding(const std::vector<Replica>& avoided) {
    const std::optional<ProtoReader> answer = rpc_.CallUnless(Addition(avoided), kNoDataNodeLeft);
    return answer ? std::optional(BlockIn(*answer)) : std::nullopt;
  }

  RpcCall Addition(const std::vector<Replica>& avoided) const {
    RpcCall call{"addBlock", file_.path, AfterLastBlock().Number(5, file_.id)};
    for (const Replica& replica : avoided) call.arguments.Bytes(4, replica.node);
    return call;
  }

  // How the arguments of addBlock and of complete start.
  ProtoWriter AfterLastBlock() const {
    ProtoWriter arguments = ProtoWriter().Bytes(1, file_.path).Bytes(2, transfer_.ClientName());
    if (last_block_) arguments.Message(3, last_block_->Encode());
    return arguments;
  }

  static Block BlockIn(const ProtoReader& answer) {
    Block block = ReadBlock(answer.Message(1));
    if (block.replicas.empty()) throw Error(kUnavailable, "the NameNode named no DataNode for a new block");
    return block;
  }

  void Abandon(const Block& block) {
    ProtoWriter arguments;
    arguments.Message(1, block.Encode()).Bytes(2, file_.path).Bytes(3, transfer_.ClientName()).Number(4, file_.id);
    rpc_.Call({"abandonBlock", file_.path, arguments});
  }

  void Close() {
    const RpcCall call{"complete", file_.path, AfterLastBlock().Number(4, file_.id)};
    const auto deadline = std::chrono::steady_clock::now() + rpc_.Retries().Policy().stall;
    std::chrono::microseconds pause = last_block_ ? file_.closing_delay.Get() : std::chrono::microseconds::zero();
    for (bool is_first = true;; is_first = false) {
      std::this_thread::sleep_for(pause);
      const bool is_closed = rpc_.Call(call).Number(1) != 0;
      if (is_first && last_block_) file_.closing_delay.Learn(is_closed);
      if (is_closed) return;
      if (std::chrono::steady_clock::now() > deadline) {
        throw Error(kUnavailable, "the NameNode has not heard that enough DataNodes have the last block");
      }
      pause = std::clamp(2 * pause, kShortestClosingPause, kLongestClosingPause);
    }
  }

  Error OtherSize() const {
    return {kFileChanged, "the source of {} is not of the size that was expected", ToString(rpc_.UrlOf(file_.path))};
  }

  RpcClient& rpc_;
  DataTransfer& transfer_;
  const OpenFile& file_;
  Reader& bytes_;
  std::vector<char> buffer_;
  std::unique_ptr<Pipeline> pipeline_;  // Null between blocks.
  std::optional<Block> last_block_;
  std::vector<Replica> failed_;
  std::string digests_;
};

}  // namespace

// It settles where about one writer in five is too early. An update that is lost to another thread does no harm.
void ClosingDelay::Learn(bool was_enough) {
  const int64_t now = microseconds_;
  microseconds_ = was_enough ? now - (now / 32) : std::min(now + (now / 8) + 100, kLongestClosingPause.count());
}

std::string WriteAndClose(RpcClient& rpc, DataTransfer& transfer, const OpenFile& file, Reader& bytes, uint64_t size) {
  return FileWriter(rpc, transfer, file, bytes).Write(size);
}

}  // namespace fulmar::store
