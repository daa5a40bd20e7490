#include "sql/distributed/output_sink.h"

#include <deque>

#include "sql/distributed/chunk_codec.h"
#include "sql/distributed/dealer.h"

namespace fulmar::sql::distributed {
namespace {

constexpr size_t kMessageBytes = size_t{512} << 10;

// One thread's rows for one bucket.
class BucketWriter {
 public:
  BucketWriter(HeldOutput& output, size_t bucket) : output_(output), bucket_(bucket) {}

  void Add(const duckdb::DataChunk& chunk, const Dealer::Hand& hand) {
    if (pending_.Rows() + hand.count > STANDARD_VECTOR_SIZE) {
      // With a second chunk, more are likely.
      message_.reserve(2 * kMessageBytes);
      EndChunk();
    }
    pending_.Add(chunk, hand.rows, hand.count);
    if (message_.size() >= kMessageBytes) EndMessage();
  }

  void Finish() {
    if (pending_.Rows() == 0) return;
    EndChunk();
    EndMessage();
  }

 private:
  void EndChunk() {
    rows_ += pending_.Rows();
    pending_.MoveTo(message_);
  }

  void EndMessage() {
    output_.Add(bucket_, message_, std::exchange(rows_, 0));
    message_.clear();
  }

  HeldOutput& output_;
  size_t bucket_;
  ChunkWriter pending_;
  std::string message_;
  uint64_t rows_ = 0;
};

struct SinkThread final : duckdb::LocalSinkState {
  explicit SinkThread(const Routing& routing) : dealer(routing) {}

  Dealer dealer;
  std::deque<BucketWriter> writers;
  duckdb::vector<duckdb::column_t> kept_columns;
  duckdb::DataChunk kept;
};

}  // namespace

OutputSink::OutputSink(duckdb::PhysicalPlan& plan, duckdb::PhysicalOperator& child, const Routing& routing,
                       HeldOutput& output)
    : PhysicalOperator(plan, duckdb::PhysicalOperatorType::EXTENSION, {duckdb::LogicalType::BOOLEAN}, 0),
      routing_(routing),
      output_(output) {
  children.push_back(child);
}

duckdb::unique_ptr<duckdb::LocalSinkState> OutputSink::GetLocalSinkState(duckdb::ExecutionContext& /*context*/) const {
  auto thread = duckdb::make_uniq<SinkThread>(routing_);
  for (size_t bucket = 0; bucket < routing_.buckets; ++bucket) thread->writers.emplace_back(output_, bucket);
  duckdb::vector<duckdb::LogicalType> kept_types = children[0].get().types;
  kept_types.resize(kept_types.size() - routing_.key_count);
  thread->kept.InitializeEmpty(kept_types);
  for (size_t column = 0; column < kept_types.size(); ++column) thread->kept_columns.push_back(column);
  return thread;
}

duckdb::SinkResultType OutputSink::Sink(duckdb::ExecutionContext& /*context*/, duckdb::DataChunk& chunk,
                                        duckdb::OperatorSinkInput& input) const {
  auto& thread = input.local_state.Cast<SinkThread>();
  const std::vector<Dealer::Hand>& hands = thread.dealer.Deal(chunk);
  thread.kept.ReferenceColumns(chunk, thread.kept_columns);
  for (size_t bucket = 0; bucket < hands.size(); ++bucket) {
    if (hands[bucket].count > 0) thread.writers[bucket].Add(thread.kept, hands[bucket]);
  }
  return duckdb::SinkResultType::NEED_MORE_INPUT;
}

duckdb::SinkCombineResultType OutputSink::Combine(duckdb::ExecutionContext& /*context*/,
                                                  duckdb::OperatorSinkCombineInput& input) const {
  auto& thread = input.local_state.Cast<SinkThread>();
  for (BucketWriter& writer : thread.writers) writer.Finish();
  output_.AddToBloomFilter(thread.dealer.BloomFilter());
  return duckdb::SinkCombineResultType::FINISHED;
}

}  // namespace fulmar::sql::distributed
