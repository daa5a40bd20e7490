// The part of aggregate_steps.h that runs in the native engine.

#include "sql/native/aggregate_lowering.h"
#include "sql/served/aggregate_steps.h"
#include "sql/served/columns.h"

namespace fulmar::sql::served {
namespace {

std::optional<LoweredAggregation> Lower(const ScanAggregation& aggregation, engine::Program& program,
                                        ExpressionLowerer& lowerer) {
  LoweredAggregation lowered;
  for (const ExpressionPointer& key : aggregation.keys) {
    if (!lowered.AddKey(program, lowerer, *key)) return std::nullopt;
  }
  for (const ExpressionPointer& call : aggregation.calls) {
    if (!lowered.AddAggregate(program, lowerer, call->Cast<duckdb::BoundAggregateExpression>())) return std::nullopt;
  }
  return lowered;
}

std::optional<engine::TopGroups> TopOf(const ScanAggregation::First& first, const LoweredAggregation& lowered,
                                       const engine::Program& program, const Run& run) {
  const AggregateOutput& output = lowered.aggregates[first.call];
  const engine::Measure& measure = lowered.plan.measures[output.value];
  const bool sums_reals =
      measure.function == engine::Measure::Function::kSum && program[*measure.argument].type == engine::Type::kReal;
  const uint64_t limit = first.count.Limit(run) + first.count.Offset(run);
  if (output.form != AggregateOutput::Form::kState || sums_reals || limit == 0) return std::nullopt;
  return engine::TopGroups{output.value, output.count.value_or(0), first.descending, limit};
}

void WriteKeys(const engine::Aggregation& groups, std::span<const uint32_t> wanted, size_t part, bool is_text,
               KeyOutput key, format::Column& out) {
  for (const size_t group : wanted) {
    if (groups.KeyIsNull(group, part)) {
      AppendNull(out);
    } else if (is_text) {
      AppendBytes(out, groups.TextKey(group, part));
    } else {
      AppendInteger(out, groups.IntegerKey(group, part) * key.factor + key.offset);
    }
  }
}

void WriteResults(const engine::Aggregation& groups, std::span<const uint32_t> wanted, const AggregateOutput& aggregate,
                  format::Column& out) {
  for (const size_t group : wanted) {
    if (const auto result = aggregate.Result(groups, group)) {
      AppendInteger(out, *result);
    } else {
      AppendNull(out);
    }
  }
}

class ScanAggregateStep final : public Step {
 public:
  ScanAggregateStep(TableFilter filter, ScanAggregation aggregation)
      : filter_(std::move(filter)), aggregation_(std::move(aggregation)), name_(filter_.Describe("native aggregate")) {
    for (const auto& key : aggregation_.keys) kinds_.push_back(KindOf(key->GetReturnType()));
    for (const auto& call : aggregation_.calls) kinds_.push_back(KindOf(call->GetReturnType()));
  }

  std::string_view Name() const override { return name_; }

  void Apply(Run& run) const override {
    if (!aggregation_.keys.empty() && filter_.PassesNothing(run)) return GiveNoGroups(run);
    FilteredScan scan(filter_, run);
    if (!scan.Begin(/*reverse=*/false) && !aggregation_.keys.empty()) return GiveNoGroups(run);
    const engine::Program& program = scan.Program();
    const std::optional<LoweredAggregation> lowered = Lower(aggregation_, scan.Program(), scan.Lowerer());
    if (!lowered) Decline("the native engine can't prove that nothing overflows");

    engine::Aggregation groups(program, lowered->plan);
    const uint64_t group_work = GroupWork(program, *lowered);
    scan.ForEachMorsel([&](engine::ScanCursor& cursor) {
      groups.ConsumeMorsel(cursor);
      run.Require(groups.GroupCount() * group_work);
      return true;
    });
    const auto& first = aggregation_.first;
    const std::vector<uint32_t> wanted = groups.Finish(first ? TopOf(*first, *lowered, program, run) : std::nullopt);
    run.Charge(groups.GroupCount() * group_work);

    run.StartRows(wanted.size());
    for (size_t i = 0; i < kinds_.size(); ++i) {
      format::Column& out = run.AddColumn(aggregation_.targets[i], kinds_[i]);
      if (i < lowered->keys.size()) {
        WriteKeys(groups, wanted, i, program[lowered->plan.keys[i]].type == engine::Type::kText, lowered->keys[i], out);
      } else {
        WriteResults(groups, wanted, lowered->aggregates[i - lowered->keys.size()], out);
      }
    }
  }

 private:
  void GiveNoGroups(Run& run) const {
    run.StartRows(0);
    for (size_t i = 0; i < kinds_.size(); ++i) run.AddColumn(aggregation_.targets[i], kinds_[i]);
  }

  uint64_t GroupWork(const engine::Program& program, const LoweredAggregation& lowered) const {
    uint64_t total = work::kValue * kinds_.size();
    for (const engine::NodeId key : lowered.plan.keys)
      total += static_cast<uint64_t>(program.LongestText(key)) / work::kTextBytes;
    return total;
  }

  TableFilter filter_;
  ScanAggregation aggregation_;
  std::string name_;
  std::vector<format::Kind> kinds_;
};

}  // namespace

bool ScanAggregation::IsPossible(std::shared_ptr<const catalog::TableSnapshot> table) const {
  engine::Program program(std::move(table));
  ExpressionLowerer lowerer(program);
  return Lower(*this, program, lowerer).has_value();
}

std::unique_ptr<Step> MakeScanAggregateStep(TableFilter filter, ScanAggregation aggregation) {
  return std::make_unique<ScanAggregateStep>(std::move(filter), std::move(aggregation));
}

}  // namespace fulmar::sql::served
