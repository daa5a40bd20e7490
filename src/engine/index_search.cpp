#include "engine/index_search.h"

#include <algorithm>

#include "engine/list_evaluator.h"
#include "format/inverted_index.h"

namespace fulmar::engine {
namespace {

// Adding one key's bitmap to the others costs about as much as testing this many values.
constexpr size_t kValuesPerKey = 512;
constexpr size_t kAlwaysWorthKeys = 256;

const catalog::IndexDefinition* InvertedIndexOn(const Program& program, NodeId column) {
  for (const catalog::IndexDefinition& index : program.Table().Definition().indexes) {
    if (index.spec.method == format::IndexMethod::kInverted && index.column == program.ColumnOf(column).id &&
        index.spec.Covers(program[column].path)) {
      return &index;
    }
  }
  return nullptr;
}

}  // namespace

bool TestsColumn(const Program& program, NodeId predicate) {
  if (program[predicate].operation != Operation::kIn) return false;
  const Node& tested = program[program[predicate].inputs[0]];
  return tested.operation == Operation::kColumn && tested.type != Type::kNested;
}

bool BloomFiltersAllow(const Program& program, Evaluator& tablet, NodeId predicate) {
  const Node& node = program[predicate];
  const auto allow = [&](NodeId input) { return BloomFiltersAllow(program, tablet, input); };
  if (node.operation == Operation::kAnd) return std::ranges::all_of(node.inputs, allow);
  if (node.operation == Operation::kOr) return std::ranges::any_of(node.inputs, allow);
  if (node.operation == Operation::kAnyElement) return allow(node.inputs[1]);
  return !TestsColumn(program, predicate) || tablet.Column(node.inputs[0]).MayContain(node.values);
}

IndexSearch::IndexSearch(const Program& program, Evaluator& tablet, NodeId predicate) {
  const Node& node = program[predicate];
  const std::vector<NodeId> tests = program.Conjuncts(TestsElements(node.operation) ? node.inputs[1] : predicate);
  // A row can pass two tests with different elements.
  for (const NodeId test : tests) is_exact_ = Narrow(program, tablet, test) && tests.size() == 1;
  counts_.reserve(candidates_.size());
  for (const format::RowMask& rows : candidates_) counts_.push_back(rows.Count());
}

bool IndexSearch::Narrow(const Program& program, Evaluator& tablet, NodeId test) {
  const Node& node = program[test];
  if (!TestsColumn(program, test) || node.values.accepts_null) return false;
  const catalog::IndexDefinition* index = InvertedIndexOn(program, node.inputs[0]);
  if (index == nullptr) return false;
  const format::ColumnReader& column = tablet.Column(node.inputs[0]);
  if (column.Inverted() == nullptr) return false;
  const size_t most_keys = std::max(kAlwaysWorthKeys, column.Rows() / kValuesPerKey);
  auto found = column.Inverted()->Find(node.values, most_keys, tablet.Tablet()->Rows());
  if (!found) return false;

  for (size_t block = 0; block < candidates_.size(); ++block) (*found)[block] &= candidates_[block];
  candidates_ = std::move(*found);
  indexes_.push_back(index);
  return true;
}

}  // namespace fulmar::engine
