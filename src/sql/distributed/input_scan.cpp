#include "sql/distributed/input_scan.h"

#include <duckdb/planner/operator/logical_extension_operator.hpp>
#include <future>

#include "sql/distributed/chunk_codec.h"
#include "sql/errors.h"

namespace fulmar::sql::distributed {
namespace {

class SharedReader final : public duckdb::GlobalSourceState {
 public:
  explicit SharedReader(const InputScan& scan) : scan_(scan) {}
  SharedReader(const SharedReader&) = delete;
  SharedReader& operator=(const SharedReader&) = delete;

  ~SharedReader() override {
    stop_.request_stop();
    if (reader_.valid()) reader_.wait();
  }

  duckdb::idx_t MaxThreads() override { return scan_.is_ordered ? 1 : scan_.most_threads; }

  // Null if it is being opened. The task is then woken when it is.
  InputReader* Get(duckdb::ClientContext& context, const duckdb::InterruptState& task) {
    const std::scoped_lock lock(mutex_);
    if (reader_.valid()) return reader_.get().get();
    const auto open = std::make_shared<std::packaged_task<std::shared_ptr<InputReader>()>>(
        [this, &context] { return scan_.open(context, stop_.get_token()); });
    reader_ = open->get_future();
    if (scan_.opener == nullptr || !task.CanCallback()) {
      (*open)();
      return reader_.get().get();
    }
    scan_.opener->Run([open, task] {
      (*open)();
      task.Callback();
    });
    return nullptr;
  }

 private:
  const InputScan& scan_;
  std::stop_source stop_;
  std::mutex mutex_;
  std::shared_future<std::shared_ptr<InputReader>> reader_;
};

struct CurrentMessage final : duckdb::LocalSourceState {
  std::optional<ChunkReader> chunks;
};

class PhysicalInputScan final : public duckdb::PhysicalOperator {
 public:
  PhysicalInputScan(duckdb::PhysicalPlan& plan, const duckdb::LogicalOperator& logical, InputScan scan)
      : PhysicalOperator(plan, duckdb::PhysicalOperatorType::EXTENSION, logical.types, logical.estimated_cardinality),
        scan_(std::move(scan)) {}

  std::string GetName() const override { return scan_.name; }
  duckdb::InsertionOrderPreservingMap<std::string> ParamsToString() const override { return scan_.description; }

  bool IsSource() const override { return true; }
  bool ParallelSource() const override { return true; }
  duckdb::OrderPreservationType SourceOrder() const override {
    return scan_.is_ordered ? duckdb::OrderPreservationType::FIXED_ORDER : duckdb::OrderPreservationType::NO_ORDER;
  }

  using PhysicalOperator::GetGlobalSourceState;
  duckdb::unique_ptr<duckdb::GlobalSourceState> GetGlobalSourceState(
      duckdb::ClientContext& /*context*/) const override {
    return duckdb::make_uniq<SharedReader>(scan_);
  }

  duckdb::unique_ptr<duckdb::LocalSourceState> GetLocalSourceState(
      duckdb::ExecutionContext& /*context*/, duckdb::GlobalSourceState& /*global*/) const override {
    return duckdb::make_uniq<CurrentMessage>();
  }

  duckdb::SourceResultType GetDataInternal(duckdb::ExecutionContext& context, duckdb::DataChunk& chunk,
                                           duckdb::OperatorSourceInput& input) const override {
    auto& message = input.local_state.Cast<CurrentMessage>();
    if (!message.chunks || message.chunks->AtEnd()) {
      auto& shared = input.global_state.Cast<SharedReader>();
      InputReader* reader = CalledByDuckDb([&] { return shared.Get(context.client, input.interrupt_state); });
      if (reader == nullptr) return duckdb::SourceResultType::BLOCKED;
      std::optional<SharedBytes> bytes = CalledByDuckDb([&] { return reader->Next(); });
      if (!bytes) return duckdb::SourceResultType::FINISHED;
      message.chunks.emplace(std::move(*bytes));
    }
    CalledByDuckDb([&] { message.chunks->Read(chunk); });
    return duckdb::SourceResultType::HAVE_MORE_OUTPUT;
  }

 private:
  InputScan scan_;
};

class LogicalInputScan final : public duckdb::LogicalExtensionOperator {
 public:
  LogicalInputScan(duckdb::LogicalOperator& replaced, InputScan scan)
      : bindings_(replaced.GetColumnBindings()), column_types_(replaced.types), scan_(std::move(scan)) {
    types = column_types_;
    SetEstimatedCardinality(replaced.estimated_cardinality);
  }

  duckdb::vector<duckdb::ColumnBinding> GetColumnBindings() override { return bindings_; }
  std::string GetName() const override { return scan_.name; }
  bool SupportSerialization() const override { return false; }
  duckdb::PhysicalOperator& CreatePlan(duckdb::ClientContext& /*context*/,
                                       duckdb::PhysicalPlanGenerator& planner) override {
    return planner.Make<PhysicalInputScan>(*this, scan_);
  }

 protected:
  void ResolveTypes() override { types = column_types_; }

 private:
  duckdb::vector<duckdb::ColumnBinding> bindings_;
  duckdb::vector<duckdb::LogicalType> column_types_;
  InputScan scan_;
};

}  // namespace

OperatorPointer ScanInPlaceOf(duckdb::LogicalOperator& replaced, InputScan scan) {
  replaced.ResolveOperatorTypes();
  return duckdb::make_uniq<LogicalInputScan>(replaced, std::move(scan));
}

}  // namespace fulmar::sql::distributed
