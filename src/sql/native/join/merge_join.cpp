#include "sql/native/join/merge_join.h"

#include <duckdb/parallel/meta_pipeline.hpp>
#include <duckdb/parallel/pipeline.hpp>
#include <duckdb/storage/buffer_manager.hpp>

#include "sql/errors.h"
#include "sql/native/join/prober.h"
#include "sql/native/named.h"
#include "sql/native/operator_memory.h"
#include "sql/native/scanned_column.h"
#include "sql/native/sorted_input.h"
#include "sql/scan/table_scan.h"

namespace fulmar::sql {
namespace {

using duckdb::DataChunk;
using duckdb::OperatorResultType;
using duckdb::PhysicalOperator;
using duckdb::PhysicalTableScan;

// A hash join is about as fast while it has room, so this takes over above this part of the memory limit.
constexpr uint64_t kMemoryParts = 8;
// Each chunk of rows that are out of order may need this many windows.
constexpr size_t kMostScatteredWindows = 8;

PhysicalTableScan& ScanBelow(PhysicalOperator& operation) {
  return operation.children.empty() ? operation.Cast<PhysicalTableScan>() : ScanBelow(operation.children[0]);
}

// The build rows of one range of keys, ready to be probed.
class Window {
 public:
  Window(duckdb::ClientContext& context, const JoinPlan& plan, const PhysicalTableScan& scan, format::Interval range)
      : memory_(context), rows_(plan, memory_) {
    const auto keys = std::make_unique<KeyValues>(context, plan, &JoinPlan::Key::build);
    // It has nothing to give way to, and is small.
    ReadRange(context, scan, PositionOf(scan, InputColumnOf(*plan.keys[0].build).value()).value(), range,
              [&](DataChunk& chunk) { rows_.Add(context, chunk, *keys); });
    rows_.Finish(*keys);
    table_ = std::make_unique<JoinTable>(context, plan, rows_);
    prober_ = std::make_unique<Prober>(context, plan, *table_);
  }

  OperatorResultType Probe(DataChunk& input, DataChunk& output) { return prober_->Execute(input, output); }

 private:
  OperatorMemory memory_;
  BuildRows rows_;
  std::unique_ptr<JoinTable> table_;
  std::unique_ptr<Prober> prober_;
};

}  // namespace

class MergeJoin::Thread final : public duckdb::CachingOperatorState {
 public:
  Thread(duckdb::ClientContext& context, const MergeJoin& join)
      : context_(context), join_(join), probe_column_(InputColumnOf(*join.plan_.keys[0].probe).value()) {
    part_.InitializeEmpty(join.children[0].get().types);
  }

  OperatorResultType Execute(DataChunk& input, DataChunk& output) {
    if (!std::exchange(is_in_part_, true)) BeginPart(input);
    if (window_->Probe(part_, output) == OperatorResultType::HAVE_MORE_OUTPUT)
      return OperatorResultType::HAVE_MORE_OUTPUT;
    is_in_part_ = false;
    return next_key_ ? OperatorResultType::HAVE_MORE_OUTPUT : OperatorResultType::NEED_MORE_INPUT;
  }

 private:
  // Takes the rows of the first window that the input has yet to be probed in.
  void BeginPart(DataChunk& input) {
    keys_.Read(input.data[probe_column_], input.size());
    const std::span<const int64_t> keys = keys_.Integers();
    const auto [least, greatest] = std::ranges::minmax(keys);
    MoveTo(std::exchange(next_key_, std::nullopt).value_or(least));
    if (least >= range_.low && greatest <= range_.high) return part_.Reference(input);

    duckdb::SelectionVector rows(keys.size());
    size_t count = 0;
    for (size_t row = 0; row < keys.size(); ++row) {
      if (keys[row] > range_.high) next_key_ = std::min(keys[row], next_key_.value_or(greatest));
      if (keys[row] >= range_.low && keys[row] <= range_.high) rows.set_index(count++, row);
    }
    part_.Reference(input);
    part_.Slice(rows, count);
  }

  void MoveTo(int64_t key) {
    if (key >= range_.low && key <= range_.high) return;
    range_ = join_.windows_.RangeOf(join_.windows_.WindowOf(key));
    window_.reset();
    window_ =
        std::make_unique<Window>(context_, join_.plan_, join_.children[1].get().Cast<PhysicalTableScan>(), range_);
  }

  duckdb::ClientContext& context_;
  const MergeJoin& join_;
  size_t probe_column_;
  VectorWords keys_;
  format::Interval range_;
  std::unique_ptr<Window> window_;
  // The input's rows in that window, and its least key past them.
  DataChunk part_;
  bool is_in_part_ = false;
  std::optional<int64_t> next_key_;
};

std::optional<KeyWindows> MergeJoin::WindowsFor(duckdb::ClientContext& context, NativeJoin& join) {
  const JoinPlan& plan = join.Plan();
  const PhysicalOperator& build = join.children[1];
  if (plan.keys.size() != 1 || plan.TracksBuildRows() || plan.type == duckdb::JoinType::MARK ||
      build.type != duckdb::PhysicalOperatorType::TABLE_SCAN) {
    return std::nullopt;
  }
  // A build side that is cut down pays more as a filter on the probe side.
  const auto& scan = build.Cast<PhysicalTableScan>();
  const ScanPlan* rows = PlanOf(scan);
  if (rows == nullptr || !rows->joined.empty() || scan.extra_info.sample_options ||
      scan.estimated_cardinality < rows->program.Table().Rows() / 2 ||
      scan.estimated_cardinality * BuildRows::BytesPerRow(plan) <
          duckdb::BufferManager::GetBufferManager(context).GetMaxMemory() / kMemoryParts) {
    return std::nullopt;
  }
  const std::optional<size_t> probe_column = InputColumnOf(*plan.keys[0].probe);
  const std::optional<size_t> build_column = InputColumnOf(*plan.keys[0].build);
  const auto scattered = probe_column && build_column ? ScatteredValues(join.children[0], *probe_column) : std::nullopt;
  std::optional<KeyWindows> windows = scattered ? KeyWindows::Of(scan, *build_column) : std::nullopt;
  if (!windows) return std::nullopt;
  if (!scattered->Empty() &&
      windows->WindowOf(scattered->high) - windows->WindowOf(scattered->low) >= kMostScatteredWindows) {
    return std::nullopt;
  }
  return windows;
}

MergeJoin::MergeJoin(duckdb::PhysicalPlan& physical_plan, NativeJoin& replaced, KeyWindows windows)
    : CachingPhysicalOperator(physical_plan, duckdb::PhysicalOperatorType::EXTENSION, replaced.types,
                              replaced.estimated_cardinality),
      replaced_(replaced.Replaced()),
      plan_(std::move(replaced.Plan())),
      windows_(std::move(windows)) {
  for (PhysicalOperator& child : replaced.children) children.push_back(child);
  ScanPlan& probe = *PlanOf(ScanBelow(children[0]));
  probe.in_any_order = true;
  // The promise of its keys is taken back.
  const std::shared_ptr<const JoinKeys> keys = std::exchange(plan_.keys[0].filter, nullptr);
  const auto promise = std::ranges::find(probe.joined, keys, &JoinedValue::keys);
  if (promise == probe.joined.end()) return;
  std::vector<std::string>& names = probe.description[kJoinKeysHeading];
  names.erase(names.begin() + (promise - probe.joined.begin()));
  probe.joined.erase(promise);
  if (names.empty()) probe.description.erase(kJoinKeysHeading);
}

duckdb::InsertionOrderPreservingMap<std::string> MergeJoin::ParamsToString() const {
  return Named(GetName(), replaced_.ParamsToString());
}

void MergeJoin::BuildPipelines(duckdb::Pipeline& current, duckdb::MetaPipeline& meta_pipeline) {
  op_state.reset();
  meta_pipeline.GetState().AddPipelineOperator(current, *this);
  children[0].get().BuildPipelines(current, meta_pipeline);
}

duckdb::unique_ptr<duckdb::OperatorState> MergeJoin::GetOperatorState(duckdb::ExecutionContext& context) const {
  return duckdb::make_uniq<Thread>(context.client, *this);
}

OperatorResultType MergeJoin::ExecuteInternal(duckdb::ExecutionContext& /*context*/, DataChunk& input,
                                              DataChunk& output, duckdb::GlobalOperatorState& /*global_state*/,
                                              duckdb::OperatorState& state) const {
  if (input.size() == 0) return OperatorResultType::NEED_MORE_INPUT;
  return CalledByDuckDb([&] { return state.Cast<Thread>().Execute(input, output); });
}

}  // namespace fulmar::sql
