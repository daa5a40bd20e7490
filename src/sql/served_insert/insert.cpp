#include "sql/served_insert/insert.h"

#include <algorithm>
#include <duckdb/common/string_util.hpp>

#include "sql/served_insert/insert_plan.h"
#include "sql/types.h"

namespace fulmar::sql {
namespace {

// How many values DuckDB may compute or cast for a caller who is not patient.
constexpr size_t kAllowanceAtOnce = 256;
// A constant is stored once for each row, so a short statement can stand for many bytes. DuckDB streams such a one.
constexpr size_t kMostRepeatedBytes = size_t{64} << 20;

const InsertPlan* FindPlan(SessionPlans& plans, const ServedRequest& request, const catalog::Snapshot& snapshot) {
  return static_cast<const InsertPlan*>(plans.Find(request.key, snapshot));
}

// Carries out one run of a plan. Each step returns kYes if the next may follow.
class RowBuilder {
 public:
  RowBuilder(const InsertPlan& plan, const Operands& operands, size_t allowance, std::vector<format::Column>& columns)
      : plan_(plan), operands_(operands), writer_(operands, allowance), columns_(columns), row_count_(plan.row_count) {}

  Served Build() {
    columns_.clear();
    columns_.reserve(plan_.columns.size());
    for (const InsertPlan::TargetColumn& column : plan_.columns) columns_.push_back(column.empty);
    Served outcome = row_count_ == 0 ? Unnest() : Served::kYes;
    for (size_t i = 0; i < columns_.size() && outcome == Served::kYes; ++i)
      outcome = Fill(plan_.columns[i], columns_[i]);
    return outcome == Served::kYes ? CheckPartitions() : outcome;
  }

 private:
  // DuckDB pads the shorter lists, and writes nothing for empty ones.
  Served Unnest() {
    for (size_t i = 0; i < columns_.size(); ++i) {
      const Cell& cell = plan_.columns[i].cells.front();
      if (!cell.IsUnnested()) continue;
      if (!writer_.AppendElements(cell, columns_[i])) return Served::kTooLarge;
      if (row_count_ == 0) row_count_ = columns_[i].Rows();
      if (row_count_ == 0 || columns_[i].Rows() != row_count_) return Served::kNo;
    }
    return Served::kYes;
  }

  Served Fill(const InsertPlan::TargetColumn& source, format::Column& target) {
    const Cell& first = source.cells.front();
    if (source.cells.size() == row_count_ || (first.computation && first.computation->IsVolatile())) {
      for (size_t row = target.Rows(); row < row_count_; ++row) {
        if (!writer_.Append(source.cells[row % source.cells.size()], target)) return Served::kTooLarge;
      }
    } else if (!first.IsUnnested()) {
      format::Column one = source.empty;
      if (!writer_.Append(first, one)) return Served::kTooLarge;
      const size_t bytes = one.MemoryBytes() * row_count_;
      if (bytes > kMostRepeatedBytes) return Served::kNo;
      if (!writer_.Spend(bytes >> 12)) return Served::kTooLarge;
      target.Append(one, std::vector<uint32_t>(row_count_));
    }
    return source.is_required && std::ranges::find(target.nulls, 1) != target.nulls.end() ? Served::kNo : Served::kYes;
  }

  // Partitions are computed only when the rows are flushed, which is too late to refuse one.
  Served CheckPartitions() {
    for (const Computation& key : plan_.partition_keys) {
      if (!writer_.Spend(row_count_)) return Served::kTooLarge;
      for (size_t first = 0; first < row_count_; first += STANDARD_VECTOR_SIZE) {
        const auto read = [&](size_t position, const duckdb::LogicalType& type, size_t row) {
          const format::Column& column = columns_[position];
          return column.IsNull(first + row) ? duckdb::Value(type) : FromKey(column.KeyAt(first + row), type);
        };
        key.Evaluate(operands_.Context(), std::min<size_t>(row_count_ - first, STANDARD_VECTOR_SIZE), read);
      }
    }
    return Served::kYes;
  }

  const InsertPlan& plan_;
  const Operands& operands_;
  CellWriter writer_;
  std::vector<format::Column>& columns_;
  size_t row_count_;
};

Served TryBuild(const InsertPlan& plan, const Operands& operands, bool is_patient, InsertedRows& rows) {
  if (!plan.IsServed()) return Served::kNo;
  rows.table = plan.table;
  try {
    return RowBuilder(plan, operands, is_patient ? SIZE_MAX : kAllowanceAtOnce, rows.columns).Build();
  } catch (const std::exception&) {
    return Served::kNo;
  }
}

}  // namespace

bool StartsWithInsert(std::string_view text) {
  constexpr std::string_view kWord = "insert";
  // In a key, a comment is only its delimiters.
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\n\v\f\r-/*")));
  const auto lower = [](char letter) { return duckdb::StringUtil::CharacterToLower(letter); };
  return std::ranges::equal(text.substr(0, kWord.size()), kWord, {}, lower);
}

Served BuildInsert(SessionPlans& plans, const ServedRequest& request, const catalog::Snapshot& snapshot,
                   bool is_patient, InsertedRows& rows) {
  const InsertPlan* plan = FindPlan(plans, request, snapshot);
  if (plan == nullptr) return Served::kUnknown;
  return TryBuild(*plan, Operands(plans.Context(), request), is_patient, rows);
}

bool HasInsertPlan(SessionPlans& plans, const ServedRequest& request, const catalog::Snapshot& snapshot) {
  const InsertPlan* plan = FindPlan(plans, request, snapshot);
  return plan != nullptr && plan->IsServed();
}

void LearnInsert(SessionPlans& plans, const ServedRequest& request, const catalog::Snapshot& snapshot) {
  plans.Count(PlanCache::Event::kMiss);
  auto plan = std::make_shared<InsertPlan>();
  try {
    *plan = PlanServedInsert(Operands(plans.Context(), request));
  } catch (const std::exception&) {
    if (plans.Context().IsInterrupted()) return;  // That says nothing about the statement.
  }
  plans.Insert(request.key, snapshot, std::move(plan));
}

}  // namespace fulmar::sql
