#include "sql/served_insert/cell.h"

#include <algorithm>

#include "sql/session/values.h"
#include "sql/types.h"

namespace fulmar::sql {
namespace {

// Setting up an expression takes about as long as this many casts.
constexpr size_t kCostOfComputation = 8;

void AppendValue(const duckdb::Value& value, format::Column& target) {
  AppendVector(duckdb::Vector(value, duckdb::count_t(1)), 0, 1, target);
}

}  // namespace

bool CellWriter::Append(const Cell& cell, format::Column& target) {
  if (cell.constant) {
    target.Append(*cell.constant, 0, 1);
    return true;
  }
  if (!cell.computation && cell.direct.Append(operands_.At(cell.operand), target)) return true;
  const auto* elements = cell.computation ? nullptr : std::get_if<List>(&operands_.At(cell.operand));
  if (!Spend(cell.computation ? kCostOfComputation : 1 + (elements == nullptr ? 0 : elements->size()))) return false;
  AppendValue(ValueOf(cell), target);
  return true;
}

bool CellWriter::AppendElements(const Cell& cell, format::Column& target) {
  if (const auto* elements = cell.computation ? nullptr : std::get_if<List>(&operands_.At(cell.operand))) {
    target.values.reserve(elements->size());
    if (std::ranges::all_of(*elements, [&](const Value& element) { return cell.direct.Append(element, target); }))
      return true;
    target = target.EmptyCopy();
    if (!Spend(elements->size())) return false;
  } else if (!Spend(SIZE_MAX)) {
    return false;  // Its length can't be told beforehand.
  }
  const duckdb::Value list = ValueOf(cell);
  if (list.IsNull()) return true;
  for (const duckdb::Value& element : duckdb::ListValue::GetChildren(list)) {
    AppendValue(CastValue(operands_.Context(), element, cell.element_target), target);
  }
  return true;
}

bool CellWriter::Spend(size_t values) {
  if (allowance_ == SIZE_MAX) return true;
  if (values > allowance_) return false;
  allowance_ -= values;
  return true;
}

duckdb::Value CellWriter::ValueOf(const Cell& cell) const {
  const auto read = [&](size_t operand, const duckdb::LogicalType& /*type*/, size_t /*row*/) {
    return operands_.SqlValueAt(operand);
  };
  duckdb::Value value = cell.computation ? cell.computation->Evaluate(operands_.Context(), 1, read).GetValue(0)
                                         : operands_.SqlValueAt(cell.operand);
  for (const duckdb::LogicalType& type : cell.casts) value = CastValue(operands_.Context(), value, type);
  return value;
}

}  // namespace fulmar::sql
