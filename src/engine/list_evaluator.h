#pragma once

#include <optional>

#include "engine/evaluator.h"

namespace fulmar::engine {

// Whether the operation gives a value for each row from a list, its first input.
inline bool ReducesList(Operation operation) {
  return operation >= Operation::kLength && operation <= Operation::kListMaximum;
}
inline bool TestsElements(Operation operation) {
  return operation == Operation::kAnyElement || operation == Operation::kNoElement;
}

// Runs a program on the elements that one list column has in another evaluator's block. The elements are a column of
// their own, with their own blocks and zone maps, so all that an evaluator can do to rows it can do to them.
// Not thread-safe. Its arguments must outlive it, and the other evaluator must stay on its tablet.
class ListEvaluator {
 public:
  ListEvaluator(const Program& program, Evaluator& rows, NodeId list);
  ListEvaluator(const ListEvaluator&) = delete;
  ListEvaluator& operator=(const ListEvaluator&) = delete;

  Evaluator& Rows() { return rows_; }
  Evaluator& Elements() { return elements_; }
  size_t ElementsInTablet() const { return column_.Children()[0].Rows(); }
  // The numbers of the elements that a row of the block has.
  format::RowRange ElementsOf(size_t row);

  // Keeps the rows that have an element in which the predicate holds.
  void KeepMatching(NodeId predicate, format::RowMask& rows);
  // These two take a node whose operation ReducesList, and do as Evaluator::KeepValid and Evaluator::Values do.
  void KeepValid(const Node& node, format::RowMask& rows);
  void Reduce(const Node& node, const format::RowMask& rows, int64_t* out);

  // Writes, for each selected one of the elements' block, the row that has it. That is the nearest row for an element
  // that lies outside the rows' block.
  void FindOwners(format::Selection elements, uint16_t* out);

 private:
  std::optional<int64_t> PlaceOf(const Node& node) const;

  const Program& program_;
  Evaluator& rows_;
  const format::ColumnReader& column_;
  Evaluator elements_;
  // The block for which these say where its elements begin, and where each row's end.
  std::optional<size_t> decoded_block_;
  size_t first_element_ = 0;
  format::BlockArray<int64_t> ends_;
};

// One pass over the blocks of elements that some rows of a block have. It moves the list's evaluator of elements.
class ElementWalk {
 public:
  // With a `place`, as Operation::kElement takes it, only one element of each list counts.
  ElementWalk(ListEvaluator& list, const format::RowMask& rows, std::optional<int64_t> place = std::nullopt);
  ElementWalk(const ElementWalk&) = delete;
  ElementWalk& operator=(const ElementWalk&) = delete;

  bool Next();
  // The elements of the current block that the rows have. The caller may remove some.
  format::RowMask& Elements() { return elements_; }

  // Calls visit(row, position in the current block) for each of Elements(), in order.
  template <typename Visit>
  void ForEachElement(Visit visit) {
    format::BlockArray<uint16_t> storage;
    const format::Selection kept = format::Select(elements_, storage);
    for (size_t index = first_, i = 0; i < kept.count; ++index) {
      const size_t end = RangeAt(index).end;
      for (; i < kept.count && block_begin_ + kept[i] < end; ++i) visit(rows_[index], kept[i]);
    }
  }

 private:
  format::RowRange RangeAt(size_t index);

  ListEvaluator& list_;
  std::optional<int64_t> place_;
  format::BlockArray<uint16_t> storage_;
  format::Selection rows_;
  // Among `rows_`, the first that has an element in the current block, and the first that may have one after it.
  size_t first_ = 0;
  size_t next_ = 0;
  size_t block_begin_ = 0;
  size_t block_end_ = 0;
  format::RowMask elements_;
};

}  // namespace fulmar::engine
