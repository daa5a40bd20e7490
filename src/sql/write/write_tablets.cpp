#include "sql/write/write_tablets.h"

#include <duckdb/execution/executor.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/parallel/executor_task.hpp>
#include <duckdb/parallel/task_scheduler.hpp>
#include <utility>

#include "sql/catalog/table_access.h"
#include "sql/errors.h"
#include "sql/types.h"
#include "sql/write/held_rows.h"
#include "sql/write/write_memory.h"
#include "table/bulk_writer.h"
#include "table/transaction.h"

namespace fulmar::sql {
namespace {

using duckdb::ClientContext;
using table::BulkWriter;

// Chunks are joined until they have this many rows, so that what a block costs beside its rows stays small.
constexpr size_t kFewestBlockRows = 256;

// One execution of the operator. Threads that are feeding it encode when the writer tells them to. Idle threads,
// such as those that a serial source leaves, encode through tasks of the same query.
struct WriteState final : WriteOutcome {
  WriteState(ClientContext& context, duckdb::TableCatalogEntry& entry, uint64_t fewest_bulk_rows)
      : context(context),
        transaction(TransactionOf(context, entry.ParentCatalog())),
        table_id(DefinitionOf(entry).id),
        partition_keys(BindPartitionKeys(context, entry)),
        threads(duckdb::TaskScheduler::GetScheduler(context).NumberOfThreads()),
        memory(std::in_place, context, BulkWriter::MemoryWanted(threads)),
        writer(DefinitionOf(entry), threads, memory->Allowed(),
               [this](format::EncodedTablet tablet, table::Partition partition) {
                 return transaction.StoreTablet(table_id, std::move(tablet), std::move(partition));
               }),
        held(writer, fewest_bulk_rows) {}

  // Follows the writer's steps until `batch` may add rows. False when the task has to wait, and will be woken.
  bool MakeRoom(uint64_t batch, const duckdb::InterruptState& task) {
    while (true) {
      std::unique_lock guard(lock);
      const BulkWriter::Step step = writer.NextStep(batch);
      if (step == BulkWriter::Step::kAdd) return true;
      if (step == BulkWriter::Step::kWait) return !BlockTask(task);
      guard.unlock();
      WriteOne();
    }
  }

  bool WriteOne() {
    context.InterruptCheck();
    if (!writer.WriteOne()) return false;
    WakeWaitingTasks();
    return true;
  }

  void WakeWaitingTasks() {
    const std::scoped_lock guard(lock);
    UnblockTasks();
  }

  void OfferToIdleThreads(size_t tablets);

  ClientContext& context;
  table::Transaction& transaction;
  const catalog::TableId table_id;
  const std::vector<PartitionKey> partition_keys;
  const size_t threads;
  std::optional<WriteMemory> memory;
  BulkWriter writer;
  HeldRows held;
};

// DuckDB ends or discards a query's tasks before it ends the query's transaction or destroys its operators.
class WriteTask final : public duckdb::ExecutorTask {
 public:
  explicit WriteTask(WriteState& state) : ExecutorTask(duckdb::Executor::Get(state.context), nullptr), state_(state) {}

  duckdb::TaskExecutionResult ExecuteTask(duckdb::TaskExecutionMode /*mode*/) override {
    CalledByDuckDb([&] { state_.WriteOne(); });
    return duckdb::TaskExecutionResult::TASK_FINISHED;
  }

 private:
  WriteState& state_;
};

void WriteState::OfferToIdleThreads(size_t tablets) {
  for (size_t task = 0; task < std::min(tablets, threads - 1); ++task) {
    duckdb::TaskScheduler::GetScheduler(context).ScheduleTask(duckdb::Executor::Get(context).GetToken(),
                                                              duckdb::make_shared_ptr<WriteTask>(*this));
  }
}

// One thread's rows on their way to the writer.
class Feeder final : public duckdb::LocalSinkState {
 public:
  Feeder(WriteState& state, const duckdb::vector<duckdb::LogicalType>& types)
      : state_(state), partition_executor_(state.context) {
    for (const duckdb::LogicalType& type : types) empty_block_.columns.push_back(EmptyColumn(type));
    duckdb::vector<duckdb::LogicalType> level_types;
    for (const PartitionKey& key : state.partition_keys) {
      partition_executor_.AddExpression(*key.expression);
      level_types.push_back(key.expression->GetReturnType());
      empty_block_.partition.push_back(EmptyColumn(level_types.back()));
    }
    if (!level_types.empty()) partition_values_.Initialize(state.context, level_types);
    block_ = empty_block_;
  }

  uint64_t Batch() const { return partition_info.batch_index.IsValid() ? partition_info.batch_index.GetIndex() : 0; }

  void Append(duckdb::DataChunk& chunk) {
    block_batch_ = Batch();
    AppendChunk(chunk, block_.columns);
    if (!block_.partition.empty()) {
      partition_values_.Reset();
      partition_executor_.Execute(chunk, partition_values_);
      AppendChunk(partition_values_, block_.partition);
    }
    if (block_.Rows() >= kFewestBlockRows) HandOverBlock();
  }

  void HandOverBlock() {
    if (block_.Rows() == 0) return;
    state_.OfferToIdleThreads(state_.held.Add(block_batch_, std::exchange(block_, empty_block_)));
    state_.memory->RaiseTo(state_.writer.PeakBytes());
  }

  // Tells the writer what DuckDB has told this thread about the batches that all threads have finished.
  void ReportCompleteBatches() {
    if (!partition_info.min_batch_index.IsValid() || partition_info.min_batch_index.GetIndex() <= reported_batch_) {
      return;
    }
    reported_batch_ = partition_info.min_batch_index.GetIndex();
    state_.OfferToIdleThreads(state_.held.CompleteBatchesBefore(reported_batch_));
    state_.WakeWaitingTasks();
  }

 private:
  static void AppendChunk(const duckdb::DataChunk& chunk, std::vector<format::Column>& columns) {
    for (size_t index = 0; index < columns.size(); ++index) {
      AppendVector(chunk.data[index], 0, chunk.size(), columns[index]);
    }
  }

  WriteState& state_;
  duckdb::ExpressionExecutor partition_executor_;
  duckdb::DataChunk partition_values_;
  table::RowBlock empty_block_;
  table::RowBlock block_;
  uint64_t block_batch_ = 0;
  uint64_t reported_batch_ = 0;
};

}  // namespace

duckdb::unique_ptr<duckdb::GlobalSinkState> WriteTablets::GetGlobalSinkState(ClientContext& context) const {
  return CalledByDuckDb(
      [&] { return duckdb::make_uniq<WriteState>(context, Target().Open(context), fewest_bulk_rows_); });
}

duckdb::unique_ptr<duckdb::LocalSinkState> WriteTablets::GetLocalSinkState(
    duckdb::ExecutionContext& /*context*/) const {
  return CalledByDuckDb(
      [&] { return duckdb::make_uniq<Feeder>(sink_state->Cast<WriteState>(), children[0].get().types); });
}

duckdb::SinkResultType WriteTablets::Sink(duckdb::ExecutionContext& /*context*/, duckdb::DataChunk& chunk,
                                          duckdb::OperatorSinkInput& input) const {
  return CalledByDuckDb([&] {
    auto& feeder = input.local_state.Cast<Feeder>();
    feeder.ReportCompleteBatches();
    if (!input.global_state.Cast<WriteState>().MakeRoom(feeder.Batch(), input.interrupt_state)) {
      return duckdb::SinkResultType::BLOCKED;
    }
    feeder.Append(chunk);
    return duckdb::SinkResultType::NEED_MORE_INPUT;
  });
}

duckdb::SinkNextBatchType WriteTablets::NextBatch(duckdb::ExecutionContext& context,
                                                  duckdb::OperatorSinkNextBatchInput& input) const {
  CalledByDuckDb([&] { input.local_state.Cast<Feeder>().HandOverBlock(); });
  return UpdateMinBatchIndex(context, input);
}

duckdb::SinkNextBatchType WriteTablets::UpdateMinBatchIndex(duckdb::ExecutionContext& /*context*/,
                                                            duckdb::OperatorSinkNextBatchInput& input) const {
  CalledByDuckDb([&] { input.local_state.Cast<Feeder>().ReportCompleteBatches(); });
  return duckdb::SinkNextBatchType::READY;
}

duckdb::SinkCombineResultType WriteTablets::Combine(duckdb::ExecutionContext& /*context*/,
                                                    duckdb::OperatorSinkCombineInput& input) const {
  CalledByDuckDb([&] {
    auto& feeder = input.local_state.Cast<Feeder>();
    feeder.HandOverBlock();
    feeder.ReportCompleteBatches();
    while (input.global_state.Cast<WriteState>().WriteOne()) {
    }
  });
  return duckdb::SinkCombineResultType::FINISHED;
}

duckdb::SinkFinalizeType WriteTablets::Finalize(duckdb::Pipeline& /*pipeline*/, duckdb::Event& /*event*/,
                                                ClientContext& /*context*/,
                                                duckdb::OperatorSinkFinalizeInput& input) const {
  CalledByDuckDb([&] {
    auto& state = input.global_state.Cast<WriteState>();
    std::vector<catalog::TabletRecord> tablets = state.writer.Finish();
    for (const catalog::TabletRecord& tablet : tablets) state.row_count += tablet.summary.rows;
    if (!tablets.empty()) state.transaction.AddTablets(state.table_id, std::move(tablets));
    state.memory.reset();
    if (std::vector<format::Column> few = state.held.Take(); !few.empty()) {
      state.row_count = state.transaction.Write(state.table_id, std::move(few));
    }
  });
  return duckdb::SinkFinalizeType::READY;
}

}  // namespace fulmar::sql
