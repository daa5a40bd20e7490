#include "sql/distributed/run_fragment.h"

#include <duckdb/execution/column_binding_resolver.hpp>
#include <duckdb/optimizer/join_filter_pushdown_optimizer.hpp>
#include <duckdb/optimizer/topn_optimizer.hpp>
#include <duckdb/parser/statement/logical_plan_statement.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_extension_operator.hpp>

#include "sql/distributed/input_scan.h"
#include "sql/distributed/output_sink.h"
#include "sql/distributed/pinned_session.h"
#include "sql/distributed/scans.h"
#include "sql/errors.h"
#include "sql/native/lowering.h"
#include "sql/scan/expression_lowerer.h"
#include "sql/scan/scan_plan.h"
#include "table/tables.h"

namespace fulmar::sql::distributed {
namespace {

constexpr uint64_t kBytesForAThread = uint64_t{1} << 20;

void KeepKeyRange(ScanPlan& scan, const format::ValueSet& keys) {
  const catalog::TableDefinition& table = scan.program.Table().Definition();
  const size_t position = table.PositionOf(table.sorted_by.front());
  const duckdb::BoundReferenceExpression column(scan.table.GetColumn(duckdb::LogicalIndex(position)).Type(), position);
  scan.filters.push_back(scan.program.In(ExpressionLowerer(scan.program).Value(column).value(), keys));
}

// A whole fragment. To DuckDB it is a leaf, so that the plan is not rewritten a second time.
class FragmentOperator final : public duckdb::LogicalExtensionOperator {
 public:
  FragmentOperator(const Instance& instance, Fragment& fragment, const Reading& reading, HeldOutput& output)
      : instance_(instance), fragment_(fragment), reading_(reading), output_(output) {
    types = {duckdb::LogicalType::BOOLEAN};
  }

  duckdb::vector<duckdb::ColumnBinding> GetColumnBindings() override {
    return GenerateColumnBindings(duckdb::TableIndex(0), 1);
  }
  bool RequireOptimizer() const override { return false; }
  bool SupportSerialization() const override { return false; }

  duckdb::PhysicalOperator& CreatePlan(duckdb::ClientContext& context,
                                       duckdb::PhysicalPlanGenerator& planner) override {
    // The start of a query clears an earlier interruption.
    if (reading_.stop.stop_requested()) throw duckdb::InterruptException();
    plan_ = Unpack(context, fragment_.plan);
    CalledByDuckDb([&] {
      ConnectLeaves();
      Optimise(context);
    });
    plan_->ResolveOperatorTypes();
    duckdb::ColumnBindingResolver().VisitOperator(*plan_);
    return planner.Make<OutputSink>(planner.CreatePlan(*plan_), fragment_.routing, output_);
  }

 protected:
  void ResolveTypes() override { types = {duckdb::LogicalType::BOOLEAN}; }

 private:
  void ConnectLeaves() {
    size_t next_input = 0;
    ForEachOperator(plan_, [&](OperatorPointer& operation) {
      if (dynamic_cast<ExchangeLeaf*>(operation.get()) != nullptr) {
        operation = ScanInPlaceOf(*operation, ScanOf(std::move(fragment_.inputs.at(next_input++))));
      } else if (ScanPlan::Of(*operation) != nullptr) {
        auto& get = operation->Cast<duckdb::LogicalGet>();
        const auto shared = std::ranges::find(fragment_.scans, get.table_index.index, &SharedScan::table_index);
        if (shared != fragment_.scans.end()) Restrict(get, *shared);
      }
    });
  }

  InputScan ScanOf(Input input) const {
    uint64_t bytes = 0;
    for (const Source& source : input.sources) bytes += source.content.bytes;
    InputScan scan{.name = "EXCHANGE", .is_ordered = input.is_ordered, .most_threads = bytes / kBytesForAThread + 1};
    scan.open = [reading = reading_, input = std::move(input)](duckdb::ClientContext& /*context*/,
                                                               const std::stop_token& /*stop*/) {
      return std::make_shared<InputReader>(reading, input);
    };
    return scan;
  }

  void Restrict(duckdb::LogicalGet& get, SharedScan& shared) const {
    ScanPlan& scan = *ScanPlan::Of(get);
    if (shared.key_range) {
      KeepKeyRange(scan, *shared.key_range);
    } else {
      auto share = cluster::Restricted(scan.program.Table(), shared.share, instance_.tables->Partitioning());
      get.bind_data =
          duckdb::make_uniq<ScanPlan>(scan.table, std::make_shared<catalog::TableSnapshot>(std::move(share)));
    }
    if (!shared.keys) return;
    const ScanColumn column{&get, duckdb::ProjectionIndex(shared.key_column)};
    column.WantOnly(InputReader(reading_, std::move(*shared.keys)).Values({column.Type()}));
  }

  // The links between operators that DuckDB's optimizer made on the root did not travel.
  void Optimise(duckdb::ClientContext& context) {
    const auto binder = duckdb::Binder::CreateBinder(context);
    while (binder->GenerateTableIndex().index < fragment_.next_table_index) {
    }
    duckdb::Optimizer optimizer(*binder, context);
    plan_ = duckdb::TopN(context).Optimize(std::move(plan_));
    duckdb::JoinFilterPushdownOptimizer(optimizer).VisitOperator(*plan_);
    ForEachOperator(plan_, NoteFilteredBuildSide);
    LowerToNative(optimizer, plan_);
  }

  // DuckDB can't see the filters of earlier stages, and makes Bloom filters only for sides that have some.
  static void NoteFilteredBuildSide(OperatorPointer& operation) {
    if (operation->type != duckdb::LogicalOperatorType::LOGICAL_COMPARISON_JOIN) return;
    auto& join = operation->Cast<duckdb::LogicalComparisonJoin>();
    if (!join.filter_pushdown || join.filter_pushdown->probe_info.empty()) return;
    ForEachOperator(join.children[1], [&](OperatorPointer& part) {
      join.filter_pushdown->build_side_has_filter |=
          part->type == duckdb::LogicalOperatorType::LOGICAL_EXTENSION_OPERATOR;
    });
  }

  const Instance& instance_;
  Fragment& fragment_;
  const Reading& reading_;
  HeldOutput& output_;
  OperatorPointer plan_;
};

}  // namespace

void RunFragment(const Instance& instance, std::shared_ptr<const catalog::Snapshot> snapshot, Fragment fragment,
                 const Reading& reading, HeldOutput& output) {
  try {
    PinnedSession session(instance, std::move(snapshot), fragment.settings);
    const std::stop_callback on_stop(reading.stop, [&] { session.Context().Interrupt(); });
    auto plan = duckdb::make_uniq<FragmentOperator>(instance, fragment, reading, output);
    const auto result = session.Connection().Query(duckdb::make_uniq<duckdb::LogicalPlanStatement>(std::move(plan)));
    if (result->HasError()) throw FromDuckDb(result->GetErrorObject());
  } catch (const duckdb::Exception& exception) {
    throw FromDuckDb(duckdb::ErrorData(exception));
  }
}

}  // namespace fulmar::sql::distributed
