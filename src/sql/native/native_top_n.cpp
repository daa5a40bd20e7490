#include "sql/native/native_top_n.h"

#include <duckdb/planner/operator/logical_top_n.hpp>

#include "engine/parallel_run.h"
#include "engine/top_n.h"
#include "sql/errors.h"
#include "sql/native/native_memory.h"
#include "sql/native/scan_chain.h"
#include "sql/scan/vector_reader.h"

namespace fulmar::sql {
namespace {

// Above this, sorting in bulk is faster than keeping candidates one by one.
constexpr size_t kMaxRows = 20'000;

struct TopNScanPlan final : ScanPlan {
  explicit TopNScanPlan(const ScanPlan& scan) : ScanPlan(scan) {}
  duckdb::unique_ptr<duckdb::FunctionData> Copy() const override { return duckdb::make_uniq<TopNScanPlan>(*this); }

  engine::TopNPlan top_n;
};

struct TopNExecution final : ScanExecution {
  using ScanExecution::ScanExecution;

  engine::ParallelRun<engine::TopN> run;
};

class TopNThread final : public duckdb::LocalTableFunctionState {
 public:
  explicit TopNThread(const duckdb::TableFunctionInitInput& input) : plan_(input.bind_data->Cast<TopNScanPlan>()) {
    for (const size_t column : OutputColumns(input))
      readers_.emplace_back(plan_.program.Table(), input.column_indexes[column]);
  }

  void Read(duckdb::ClientContext& context, TopNExecution& execution, duckdb::DataChunk& output) {
    if (!winners_) {
      const engine::Program& program = execution.Plan().program;
      const MemoryReservation memory(context, plan_.top_n.MemoryEstimate(program));
      const auto result = execution.run.Join(execution.Scan(), std::make_unique<engine::TopN>(program, plan_.top_n));
      winners_ = result ? result->Rows() : std::vector<engine::RowAddress>();
    }
    size_t count = 0;
    while (next_ < winners_->size() && count < STANDARD_VECTOR_SIZE) {
      const catalog::TabletPosition tablet = (*winners_)[next_].tablet;
      std::vector<uint32_t> rows;
      while (next_ < winners_->size() && (*winners_)[next_].tablet == tablet &&
             count + rows.size() < STANDARD_VECTOR_SIZE) {
        rows.push_back((*winners_)[next_++].row);
      }
      const VectorReader::Source source{tablet, plan_.program.Table().Open(tablet)};
      for (size_t i = 0; i < readers_.size(); ++i) readers_[i].ReadRows(source, rows, output.data[i], count);
      count += rows.size();
    }
    output.SetChildCardinality(count);
  }

 private:
  const TopNScanPlan& plan_;
  std::vector<VectorReader> readers_;
  std::optional<std::vector<engine::RowAddress>> winners_;
  size_t next_ = 0;
};

void Read(duckdb::ClientContext& context, duckdb::TableFunctionInput& input, duckdb::DataChunk& output) {
  CalledByDuckDb(
      [&] { input.local_state->Cast<TopNThread>().Read(context, input.global_state->Cast<TopNExecution>(), output); });
}

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> Start(duckdb::ClientContext& context,
                                                           duckdb::TableFunctionInitInput& input) {
  const auto& plan = input.bind_data->Cast<TopNScanPlan>();
  // Data tends to ascend, so going backwards finds a tight bound for a descending sort at once.
  return duckdb::make_uniq<TopNExecution>(context, plan, engine::ScanOptions{.reverse = plan.top_n.keys[0].descending});
}

duckdb::unique_ptr<duckdb::LocalTableFunctionState> StartThread(duckdb::ExecutionContext& /*context*/,
                                                                duckdb::TableFunctionInitInput& input,
                                                                duckdb::GlobalTableFunctionState* execution) {
  execution->Cast<ScanExecution>().StartThread();
  return duckdb::make_uniq<TopNThread>(input);
}

}  // namespace

bool TryNativeTopN(duckdb::ClientContext& context, duckdb::LogicalOperator& operation) {
  if (operation.type != duckdb::LogicalOperatorType::LOGICAL_TOP_N) return false;
  const auto& top_n = operation.Cast<duckdb::LogicalTopN>();
  if (top_n.limit == 0 || top_n.limit > kMaxRows || top_n.offset > kMaxRows - top_n.limit || top_n.orders.empty())
    return false;
  const auto chain = ScanChain::Lower(context, *operation.children[0]);
  if (chain == nullptr) return false;

  engine::TopNPlan lowered{.limit = top_n.limit + top_n.offset};
  for (const duckdb::BoundOrderByNode& order : top_n.orders) {
    auto value = chain->Lowerer().Value(*order.expression);
    if (!value) return false;
    lowered.keys.push_back({*value, order.type == duckdb::OrderType::DESCENDING,
                            order.null_order == duckdb::OrderByNullType::NULLS_FIRST});
  }
  if (!FitsInMemory(context, lowered.MemoryEstimate(chain->Plan().program))) return false;

  auto plan = duckdb::make_uniq<TopNScanPlan>(chain->Plan());
  plan->description["Top"] = {std::to_string(lowered.limit)};
  plan->top_n = std::move(lowered);
  duckdb::LogicalGet& get = chain->Get();
  get.function = duckdb::BoundTableFunction(NativeFunction("native_top_n", Read, Start, StartThread));
  get.bind_data = std::move(plan);
  get.table_filters.ClearFilters();
  return true;
}

}  // namespace fulmar::sql
