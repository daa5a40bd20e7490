#include "engine/list_evaluator.h"

#include <algorithm>

namespace fulmar::engine {

using format::kBlockRows;
using format::RowMask;
using format::RowRange;

ListEvaluator::ListEvaluator(const Program& program, Evaluator& rows, NodeId list)
    : program_(program), rows_(rows), column_(rows.Column(list)), elements_(program, this) {
  elements_.SetTablet(rows.Tablet());
}

RowRange ListEvaluator::ElementsOf(size_t row) {
  if (const size_t block = rows_.Block(); decoded_block_ != block) {
    column_.Values().Decode(block, ends_.data());
    first_element_ = block == 0 ? 0 : column_.Values().At(block * kBlockRows - 1);
    decoded_block_ = block;
  }
  return {row == 0 ? first_element_ : static_cast<size_t>(ends_[row - 1]), static_cast<size_t>(ends_[row])};
}

std::optional<int64_t> ListEvaluator::PlaceOf(const Node& node) const {
  return node.operation == Operation::kElement ? std::optional(program_[node.inputs[2]].constant) : std::nullopt;
}

void ListEvaluator::KeepMatching(NodeId predicate, RowMask& rows) {
  ElementWalk walk(*this, rows);
  for (rows = {}; walk.Next();) {
    if (!elements_.MayMatch(predicate)) continue;
    elements_.Keep(predicate, walk.Elements());
    if (walk.Elements().Any()) walk.ForEachElement([&](size_t row, size_t /*element*/) { rows.Set(row); });
  }
}

void ListEvaluator::KeepValid(const Node& node, RowMask& rows) {
  if (node.operation == Operation::kLength) return rows_.KeepValid(node.inputs[0], rows);
  ElementWalk walk(*this, rows, PlaceOf(node));
  for (rows = {}; walk.Next();) {
    elements_.KeepValid(node.inputs[1], walk.Elements());
    walk.ForEachElement([&](size_t row, size_t /*element*/) { rows.Set(row); });
  }
}

void ListEvaluator::Reduce(const Node& node, const RowMask& rows, int64_t* out) {
  if (node.operation == Operation::kLength) {
    for (size_t row = 0; row < rows_.BlockRows(); ++row) out[row] = static_cast<int64_t>(ElementsOf(row).Size());
    return;
  }
  // The result never lies beyond these, so they change none, and a NULL row holds a value in the node's range.
  const int64_t start = node.operation == Operation::kListSum || node.range.Empty() ? 0
                        : node.operation == Operation::kListMinimum                 ? node.range.high
                                                                                    : node.range.low;
  std::fill_n(out, rows_.BlockRows(), start);
  for (ElementWalk walk(*this, rows, PlaceOf(node)); walk.Next();) {
    elements_.KeepValid(node.inputs[1], walk.Elements());
    const int64_t* values = elements_.Values(node.inputs[1], walk.Elements());
    const auto fold = [&](auto combine) {
      walk.ForEachElement([&](size_t row, size_t element) { out[row] = combine(out[row], values[element]); });
    };
    if (node.operation == Operation::kElement) fold([](int64_t /*before*/, int64_t value) { return value; });
    if (node.operation == Operation::kListSum) fold(std::plus());
    if (node.operation == Operation::kListMinimum) fold(std::ranges::min);
    if (node.operation == Operation::kListMaximum) fold(std::ranges::max);
  }
}

void ListEvaluator::FindOwners(format::Selection elements, uint16_t* out) {
  if (elements.count == 0) return;
  const size_t block_begin = elements_.Block() * kBlockRows;
  const size_t last_row = rows_.BlockRows() - 1;
  ElementsOf(0);
  const auto first = static_cast<int64_t>(block_begin + elements[0]);
  size_t row = std::upper_bound(ends_.data(), ends_.data() + last_row, first) - ends_.data();
  for (size_t i = 0; i < elements.count; ++i) {
    while (row < last_row && static_cast<size_t>(ends_[row]) <= block_begin + elements[i]) ++row;
    out[i] = static_cast<uint16_t>(row);
  }
}

ElementWalk::ElementWalk(ListEvaluator& list, const RowMask& rows, std::optional<int64_t> place)
    : list_(list), place_(place), rows_(format::Select(rows, storage_)) {}

RowRange ElementWalk::RangeAt(size_t index) {
  const RowRange all = list_.ElementsOf(rows_[index]);
  if (!place_) return all;
  const auto size = static_cast<int64_t>(all.Size());
  const int64_t offset = *place_ < 0 ? size + *place_ : *place_ - 1;
  if (offset < 0 || offset >= size) return {all.begin, all.begin};
  return {all.begin + offset, all.begin + offset + 1};
}

bool ElementWalk::Next() {
  const auto has_more = [&](RowRange range) { return range.end > std::max(range.begin, block_end_); };
  while (next_ < rows_.count && !has_more(RangeAt(next_))) ++next_;
  if (next_ == rows_.count) return false;

  first_ = next_;
  const size_t block = std::max(RangeAt(first_).begin, block_end_) / kBlockRows;
  block_begin_ = block * kBlockRows;
  block_end_ = block_begin_ + kBlockRows;
  list_.Elements().SetBlock(block);

  // The gaps between the lists are cleared, and neighbours leave none.
  elements_ = RowMask::First(kBlockRows);
  size_t covered = 0;
  for (; next_ < rows_.count; ++next_) {
    const RowRange range = RangeAt(next_);
    if (range.begin >= block_end_) break;
    elements_.ClearRange(covered, std::max(range.begin, block_begin_) - block_begin_);
    covered = std::min(range.end, block_end_) - block_begin_;
    if (range.end > block_end_) break;
  }
  elements_.ClearRange(covered, kBlockRows);
  return true;
}

}  // namespace fulmar::engine
