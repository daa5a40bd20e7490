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

void WriteKeys(const engine::Aggregation& groups, size_t part, bool is_text, KeyOutput key, format::Column& out) {
  for (size_t group = 0; group < groups.GroupCount(); ++group) {
    if (groups.KeyIsNull(group, part)) {
      AppendNull(out);
    } else if (is_text) {
      AppendBytes(out, groups.TextKey(group, part));
    } else {
      AppendInteger(out, groups.IntegerKey(group, part) * key.factor + key.offset);
    }
  }
}

void WriteResults(const engine::Aggregation& groups, const AggregateOutput& aggregate, format::Column& out) {
  for (size_t group = 0; group < groups.GroupCount(); ++group) {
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
      : filter_(std::move(filter)), aggregation_(std::move(aggregation)) {
    for (const auto& key : aggregation_.keys) kinds_.push_back(KindOf(key->GetReturnType()));
    for (const auto& call : aggregation_.calls) kinds_.push_back(KindOf(call->GetReturnType()));
  }

  std::string_view Name() const override { return "native aggregate"; }

  void Apply(Run& run) const override {
    FilteredScan scan(filter_, run);
    const engine::Program& program = scan.Program();
    const std::optional<LoweredAggregation> lowered = Lower(aggregation_, scan.Program(), scan.Lowerer());
    if (!lowered) Decline("the native engine can't prove that nothing overflows");

    uint64_t group_work = work::kValue * kinds_.size();
    for (const engine::NodeId key : lowered->plan.keys) {
      group_work += static_cast<uint64_t>(program.LongestText(key)) / work::kTextBytes;
    }
    engine::Aggregation groups(program, lowered->plan);
    scan.ForEachMorsel(/*reverse=*/false, [&](engine::ScanCursor& cursor) {
      const size_t known = groups.GroupCount();
      groups.ConsumeMorsel(cursor);
      run.Charge((groups.GroupCount() - known) * group_work);
      return true;
    });

    run.StartRows(groups.GroupCount());
    for (size_t i = 0; i < kinds_.size(); ++i) {
      format::Column& out = run.AddColumn(aggregation_.targets[i], kinds_[i]);
      if (i < lowered->keys.size()) {
        WriteKeys(groups, i, program[lowered->plan.keys[i]].type == engine::Type::kText, lowered->keys[i], out);
      } else {
        WriteResults(groups, lowered->aggregates[i - lowered->keys.size()], out);
      }
    }
  }

 private:
  TableFilter filter_;
  ScanAggregation aggregation_;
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
