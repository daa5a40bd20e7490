#include "table/order_check.h"

#include <compare>

#include "base/error.h"

namespace fulmar::table {
namespace {

using format::Column;

// Whether this part of a key decides that two rows are in order. Throws if it decides that they are not.
bool Decides(std::strong_ordering order) {
  if (std::is_gt(order)) throw Error(sqlstate::kOutOfOrder, "the rows are not in the order of their table");
  return std::is_lt(order);
}

}  // namespace

OrderCheck::OrderCheck(const catalog::TableDefinition& table) {
  for (const format::ColumnId column : table.sorted_by) sort_key_.push_back(table.PositionOf(column));
}

void OrderCheck::Within(const RowSlice& slice) const {
  if (sort_key_.empty()) return;
  const std::vector<Column>& columns = slice.block->columns;
  for (size_t row = slice.begin + 1; row < slice.end; ++row) {
    for (const size_t key : sort_key_) {
      if (Decides(Compare(columns[key], row - 1, columns[key], row))) break;
    }
  }
}

void OrderCheck::Between(const RowSlice& before, const RowSlice& after) const {
  const auto decides = [&](const Column& left, const Column& right) {
    return Decides(Compare(left, before.end - 1, right, after.begin));
  };
  for (size_t level = 0; level < after.block->partition.size(); ++level) {
    if (decides(before.block->partition[level], after.block->partition[level])) return;
  }
  for (const size_t key : sort_key_) {
    if (decides(before.block->columns[key], after.block->columns[key])) return;
  }
}

}  // namespace fulmar::table
