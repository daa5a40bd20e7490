#include "sql/distributed/input_reader.h"

#include "base/struct_codec.h"
#include "cluster/parts.h"
#include "sql/distributed/chunk_codec.h"
#include "sql/distributed/worker.h"

namespace fulmar::sql::distributed {
namespace {

// A call that ends when the query is stopped.
struct StoppableCall {
  StoppableCall(std::shared_ptr<cluster::Call> started, const std::stop_token& stop)
      : call(std::move(started)), on_stop(stop, [this] { call->Cancel(); }) {}

  std::shared_ptr<cluster::Call> call;
  std::stop_callback<std::function<void()>> on_stop;
};

}  // namespace

std::optional<SharedBytes> InputReader::Next() {
  const std::scoped_lock lock(mutex_);
  for (; source_ < input_.sources.size(); ++source_) {
    Source& source = input_.sources[source_];
    try {
      if (!stream_) stream_ = Open(source);
      if (std::optional<SharedBytes> message = stream_()) {
        bytes_read_ += message->view.size();
        return message;
      }
      if (bytes_read_ != source.content.bytes) throw Error(kLostRows, "it no longer has them");
    } catch (const Error& error) {
      throw Error(kLostRows, "the query's rows on the server {} are lost: {}", source.holder.name, error.what());
    }
    stream_ = nullptr;
    bytes_read_ = 0;
  }
  return std::nullopt;
}

InputReader::Stream InputReader::Open(Source& source) const {
  if (!source.content.carried.empty()) {
    return [message = std::optional(SharedBytes::Own(std::move(source.content.carried)))]() mutable {
      return std::exchange(message, std::nullopt);
    };
  }
  cluster::Parts& parts = reading_.worker.Parts();
  if (source.holder.term == parts.membership.OwnTerm()) {
    return [output = reading_.worker.Find(source.address.fragment), bucket = source.address.bucket,
            index = size_t{0}]() mutable -> std::optional<SharedBytes> {
      return output ? output->Message(bucket, index++) : std::nullopt;
    };
  }
  if (reading_.fetched_bytes != nullptr) *reading_.fetched_bytes += source.content.bytes;
  auto call = parts.peers.Stream(source.holder, kRowsCall, EncodeFields(source.address));
  return [rows = std::make_shared<StoppableCall>(std::move(call), reading_.stop)] { return rows->call->Next(); };
}

duckdb::vector<duckdb::Value> InputReader::Values(const duckdb::vector<duckdb::LogicalType>& types) {
  duckdb::DataChunk chunk;
  chunk.Initialize(duckdb::Allocator::DefaultAllocator(), types);
  duckdb::vector<duckdb::Value> values;
  while (const std::optional<SharedBytes> message = Next()) {
    for (ChunkReader reader(*message); !reader.AtEnd(); chunk.Reset()) {
      reader.Read(chunk);
      for (const duckdb::Vector& column : chunk.data) {
        for (size_t row = 0; row < chunk.size(); ++row) values.push_back(column.GetValue(row));
      }
    }
  }
  std::erase_if(values, [](const duckdb::Value& value) { return value.IsNull(); });
  return values;
}

}  // namespace fulmar::sql::distributed
