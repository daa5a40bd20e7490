#include "sql/served/row_steps.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace fulmar::sql::served {
namespace {

class OrderStep final : public Step {
 public:
  OrderStep(std::vector<OrderKey> keys, RowLimit count) : keys_(std::move(keys)), count_(std::move(count)) {}

  std::string_view Name() const override { return keys_.empty() ? "limit" : "sort"; }

  void Apply(Run& run) const override {
    const size_t begin = std::min<uint64_t>(count_.Offset(run), run.Rows());
    const size_t end = std::min<uint64_t>(begin + count_.Limit(run), run.Rows());
    if (end - begin == run.Rows() && (keys_.empty() || run.Rows() <= 1)) return;

    std::vector<uint32_t> rows(keys_.empty() ? end : run.Rows());
    std::iota(rows.begin(), rows.end(), 0);
    if (!keys_.empty()) {
      run.Charge((rows.size() + end * std::bit_width(end)) * work::kValue);
      const auto precedes = [&](uint32_t one, uint32_t other) { return Precedes(run, one, other); };
      if (end < rows.size()) {
        std::ranges::partial_sort(rows, rows.begin() + end, precedes);
      } else if (!std::ranges::is_sorted(rows, precedes)) {
        std::ranges::sort(rows, precedes);
      } else if (begin == 0) {
        // As the buckets of a table that is sorted by time are.
        return;
      }
    }
    run.KeepRows(std::span(rows).subspan(begin, end - begin));
  }

 private:
  bool Precedes(const Run& run, uint32_t one, uint32_t other) const {
    for (const OrderKey& key : keys_) {
      const format::Column& column = run[key.source];
      const std::strong_ordering order = format::Compare(column, one, column, other);
      if (std::is_eq(order)) continue;
      const bool is_reversed = column.IsNull(one) || column.IsNull(other) ? key.nulls_first : key.descending;
      return std::is_lt(order) != is_reversed;
    }
    return one < other;
  }

  std::vector<OrderKey> keys_;
  RowLimit count_;
};

class UnionStep final : public Step {
 public:
  explicit UnionStep(UnionArm arm) : arm_(std::move(arm)) {}

  std::string_view Name() const override { return arm_.is_last ? "union" : ""; }

  void Apply(Run& run) const override {
    for (size_t i = 0; i < arm_.targets.size(); ++i) {
      const format::Column& source = run[arm_.sources[i]];
      if (arm_.is_first) run.Reset(arm_.targets[i], source.kind);
      run[arm_.targets[i]].Append(source, 0, run.Rows());
    }
    if (!arm_.is_last) return;
    run.StartRows(run[arm_.targets[0]].Rows());
    for (const Register target : arm_.targets) run.MakeLive(target);
  }

 private:
  UnionArm arm_;
};

}  // namespace

std::unique_ptr<Step> MakeOrderStep(std::vector<OrderKey> keys, RowLimit count) {
  return std::make_unique<OrderStep>(std::move(keys), std::move(count));
}

std::unique_ptr<Step> MakeUnionStep(UnionArm arm) { return std::make_unique<UnionStep>(std::move(arm)); }

}  // namespace fulmar::sql::served
