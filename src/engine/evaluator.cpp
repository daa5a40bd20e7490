#include "engine/evaluator.h"

#include <algorithm>

#include "engine/index_search.h"
#include "engine/join/key_filter.h"
#include "engine/kernels.h"
#include "engine/list_evaluator.h"

namespace fulmar::engine {
namespace {

using format::RowMask;
using format::Selection;

// The inputs of an AND are put in a new order after this many rows.
constexpr double kRowsBetweenReorders = 16 * format::kBlockRows;

// Keeps the rows whose list, which is not NULL, has an element that passes, or for kNoElement has none.
void KeepByElements(Evaluator& block, const Node& node, const IndexSearch* search, RowMask& rows) {
  RowMask matching = rows;
  if (search != nullptr) matching &= search->Candidates(block.Block());
  if (search == nullptr || !search->IsExact()) block.List(node.inputs[0]).KeepMatching(node.inputs[1], matching);
  if (node.operation == Operation::kAnyElement) {
    rows = matching;
  } else {
    block.KeepValid(node.inputs[0], rows -= matching);
  }
}

// The rows that have the selected elements of a list.
struct Owners {
  Owners(ListEvaluator& list, Selection elements) {
    list.FindOwners(elements, of_element.data());
    for (size_t i = 0; i < elements.count; ++i) {
      if (i == 0 || of_element[i] != of_element[i - 1]) rows.Set(of_element[i]);
    }
  }

  format::BlockArray<uint16_t> of_element;
  RowMask rows;
};

// Keeps the elements whose rows keep(evaluator of rows, rows) keeps.
template <typename KeepRows>
void KeepByOwners(ListEvaluator& list, RowMask& elements, KeepRows keep) {
  format::BlockArray<uint16_t> storage;
  const Selection selection = format::Select(elements, storage);
  Owners owners(list, selection);
  keep(list.Rows(), owners.rows);
  for (size_t i = 0; i < selection.count; ++i) elements.ClearIf(selection[i], !owners.rows.Test(owners.of_element[i]));
}

}  // namespace

Evaluator::Evaluator(const Program& program, ListEvaluator* list)
    : program_(program), list_(list), states_(program.Size()) {
  for (NodeId id = 0; id < program.Size(); ++id) {
    if (program[id].operation != Operation::kAnd) continue;
    for (const NodeId input : program[id].inputs) states_[id].conjuncts.push_back({input});
  }
}

void Evaluator::SetTablet(std::shared_ptr<const format::TabletReader> tablet) {
  for (State& state : states_) {
    state.column = nullptr;
    state.filter.reset();
    state.search.reset();
    state.list.reset();
    state.entry_lengths.clear();
  }
  tablet_ = std::move(tablet);
}

void Evaluator::SetBlock(size_t block) {
  block_ = block;
  block_rows_ = format::RowsInBlock(list_ != nullptr ? list_->ElementsInTablet() : tablet_->Rows(), block);
  ++visit_;
}

const format::ColumnReader& Evaluator::Column(NodeId column) {
  const format::ColumnReader*& reader = states_[column].column;
  if (reader != nullptr) return *reader;
  const catalog::ColumnDefinition& definition = program_.ColumnOf(column);
  return *(reader = &tablet_->Column(definition.id, definition.backfill).Descendant(program_[column].path));
}

ListEvaluator& Evaluator::List(NodeId list) {
  auto& evaluator = states_[list].list;
  if (evaluator == nullptr) evaluator = std::make_shared<ListEvaluator>(program_, *this, list);
  return *evaluator;
}

void Evaluator::SearchIndexes(NodeId predicate, std::vector<const catalog::IndexDefinition*>& used) {
  if (program_.Table().Definition().indexes.empty()) return;
  const Node& node = program_[predicate];
  if (node.operation == Operation::kAnd || node.operation == Operation::kOr) {
    for (const NodeId input : node.inputs) SearchIndexes(input, used);
    return;
  }
  if (states_[predicate].search != nullptr) return;
  IndexSearch search(program_, *this, predicate);
  if (search.Indexes().empty()) return;
  for (const catalog::IndexDefinition* index : search.Indexes()) {
    if (std::ranges::count(used, index) == 0) used.push_back(index);
  }
  states_[predicate].search = std::make_shared<const IndexSearch>(std::move(search));
}

format::ColumnFilter* Evaluator::FilterOf(NodeId predicate) {
  auto& filter = states_[predicate].filter;
  if (filter != nullptr) return filter.get();
  const Node& node = program_[predicate];
  if (node.operation == Operation::kLike) {
    const auto test = [&node](std::string_view text) { return node.pattern.Matches(text) == (node.constant == 0); };
    filter = std::make_unique<format::ColumnFilter>(Column(node.inputs[0]), test, node.pattern.LongestPiece());
  } else if (TestsColumn(program_, predicate)) {
    filter = std::make_unique<format::ColumnFilter>(Column(node.inputs[0]), node.values);
  }
  return filter.get();
}

bool Evaluator::MayMatch(NodeId predicate) {
  const Node& node = program_[predicate];
  const auto may_match = [this](NodeId input) { return MayMatch(input); };
  if (node.operation == Operation::kAnd) return std::ranges::all_of(node.inputs, may_match);
  if (node.operation == Operation::kOr) return std::ranges::any_of(node.inputs, may_match);
  if (const auto& search = states_[predicate].search) {
    return node.operation == Operation::kNoElement || search->CandidateCount(block_) > 0;
  }
  if (const format::ColumnFilter* filter = FilterOf(predicate)) return filter->MayMatch(block_);
  if (node.operation == Operation::kAmongKeys) return node.keys->MayOverlap(BlockRange(node.inputs[0]));
  if (node.operation != Operation::kIn || node.values.accepts_null) return true;
  const Interval range = BlockRange(node.inputs[0]);
  return !range.Empty() && node.values.Overlaps(range.low, range.high);
}

uint64_t Evaluator::Work(NodeId filter) {
  if (!MayMatch(filter)) return 0;
  uint64_t rows = block_rows_;
  for (const NodeId conjunct : program_.Conjuncts(filter)) {
    const auto& search = states_[conjunct].search;
    if (search == nullptr || program_[conjunct].operation == Operation::kNoElement) continue;
    rows = std::min<uint64_t>(rows, search->CandidateCount(block_));
  }
  // Reaching single rows costs more than working through them all.
  rows = std::min<uint64_t>(block_rows_, rows * (format::kBlockRows / format::kSparseRows));
  uint64_t work = rows;
  for (NodeId id = 0; id < states_.size(); ++id) {
    const Node& node = program_[id];
    const bool reads_elements =
        TestsElements(node.operation) || (ReducesList(node.operation) && node.inputs.size() > 1);
    if (!reads_elements || (states_[id].search != nullptr && states_[id].search->IsExact())) continue;
    ListEvaluator& list = List(node.inputs[0]);
    work += (list.ElementsOf(block_rows_ - 1).end - list.ElementsOf(0).begin) * rows / block_rows_;
  }
  return work;
}

void Evaluator::Keep(NodeId predicate, RowMask& rows) {
  const Node& node = program_[predicate];
  if (node.operation == Operation::kAnd) return KeepAll(states_[predicate].conjuncts, rows);
  if (node.operation == Operation::kOr) return KeepAny(node, rows);
  const IndexSearch* search = states_[predicate].search.get();
  if (TestsElements(node.operation)) return KeepByElements(*this, node, search, rows);
  if (search != nullptr) {
    rows &= search->Candidates(block_);
    return;
  }
  if (node.operation == Operation::kRepeated) {
    return KeepByOwners(*list_, rows, [&](Evaluator& outer, RowMask& owners) { outer.Keep(node.inputs[0], owners); });
  }
  if (format::ColumnFilter* filter = FilterOf(predicate)) return filter->Keep(block_, rows);
  if (node.operation == Operation::kIn) return KeepInSet(predicate, rows);
  if (node.operation == Operation::kAmongKeys) return KeepAmongKeys(predicate, rows);
  for (const NodeId input : node.inputs) KeepValid(input, rows);
  KeepCompared(node.operation, Values(node.inputs[0], rows), Values(node.inputs[1], rows), block_rows_, rows);
}

void Evaluator::KeepAll(std::vector<Conjunct>& conjuncts, RowMask& rows) {
  if (conjuncts.empty()) return;
  if (conjuncts[0].rows_in == 1 || conjuncts[0].rows_in > kRowsBetweenReorders) Reorder(conjuncts);
  auto count = static_cast<double>(rows.Count());
  for (Conjunct& conjunct : conjuncts) {
    if (count == 0) return;
    conjunct.rows_in += count;
    Keep(conjunct.predicate, rows);
    count = static_cast<double>(rows.Count());
    conjunct.rows_out += count;
  }
}

// First come those that remove the most rows for their cost. Halving the counts lets the order follow the data.
void Evaluator::Reorder(std::vector<Conjunct>& conjuncts) {
  std::ranges::sort(conjuncts, std::greater(), [this](const Conjunct& conjunct) {
    return (1 - conjunct.rows_out / conjunct.rows_in) / Cost(conjunct.predicate);
  });
  for (Conjunct& conjunct : conjuncts) {
    conjunct.rows_in = (conjunct.rows_in + 1) / 2;
    conjunct.rows_out /= 2;
  }
}

// Relative to a range test on a packed column.
double Evaluator::Cost(NodeId predicate) {
  constexpr double kStringCost = 50;
  constexpr double kListCost = 100;
  if (states_[predicate].search != nullptr && states_[predicate].search->IsExact()) return 1;
  if (TestsElements(program_[predicate].operation)) return kListCost;
  const format::ColumnFilter* filter = FilterOf(predicate);
  if (filter != nullptr) return filter->TestsEachString() ? kStringCost : 1;
  const Node& node = program_[predicate];
  if (node.operation == Operation::kAmongKeys) return node.keys->Cost();
  if (node.operation != Operation::kAnd && node.operation != Operation::kOr)
    return 2 * static_cast<double>(node.tree_size);
  double cost = 1;
  for (const NodeId input : node.inputs) cost += Cost(input);
  return cost;
}

void Evaluator::KeepAny(const Node& disjunction, RowMask& rows) {
  RowMask undecided = rows;
  for (const NodeId input : disjunction.inputs) {
    if (!undecided.Any()) break;
    RowMask kept = undecided;
    Keep(input, kept);
    undecided -= kept;
  }
  rows -= undecided;
}

void Evaluator::KeepInSet(NodeId predicate, RowMask& rows) {
  const Node& node = program_[predicate];
  auto& set = states_[predicate].set;
  if (!set) set.emplace(node.values);
  RowMask nulls = rows;
  KeepValid(node.inputs[0], rows);
  nulls -= rows;
  const format::Coverage coverage = set->Covers(BlockRange(node.inputs[0]));
  if (coverage == format::Coverage::kNone) rows = {};
  if (coverage == format::Coverage::kSome) {
    set->Keep(Values(node.inputs[0], rows), block_rows_, rows);
  }
  if (node.values.accepts_null) rows |= nulls;
}

void Evaluator::KeepAmongKeys(NodeId predicate, RowMask& rows) {
  constexpr uint32_t kLongestRest = 63;
  State& state = states_[predicate];
  if (state.rest_left > 0) {
    --state.rest_left;
    return;
  }
  const NodeId value = program_[predicate].inputs[0];
  const KeyFilter& keys = *program_[predicate].keys;
  const size_t before = rows.Count();
  if (program_[value].operation == Operation::kColumn) {
    keys.Keep(Column(value), block_, rows);
  } else {
    keys.Keep(Values(value, rows), rows);
  }
  const bool is_idle = keys.MayRest() && rows.Count() * 10 > before * 9;
  state.rest_left = state.rest_length = is_idle ? std::min(2 * state.rest_length + 1, kLongestRest) : 0;
}

void Evaluator::KeepValid(NodeId value, RowMask& rows) {
  const Node& node = program_[value];
  if (!node.nullable) return;
  if (node.operation == Operation::kColumn) return Column(value).KeepValid(block_, rows);
  if (ReducesList(node.operation)) return List(node.inputs[0]).KeepValid(node, rows);
  if (node.operation == Operation::kRepeated) {
    return KeepByOwners(*list_, rows,
                        [&](Evaluator& outer, RowMask& owners) { outer.KeepValid(node.inputs[0], owners); });
  }
  if (node.operation == Operation::kNull) rows = {};
  if (node.operation != Operation::kCase) {
    for (const NodeId input : node.inputs) KeepValid(input, rows);
    return;
  }
  RowMask chosen = rows;
  Keep(node.inputs[0], chosen);
  rows -= chosen;
  KeepValid(node.inputs[1], chosen);
  KeepValid(node.inputs[2], rows);
  rows |= chosen;
}

const int64_t* Evaluator::Values(NodeId value, const RowMask& rows) {
  const Node& node = program_[value];
  State& state = states_[value];
  const bool is_constant = node.inputs.empty() && node.operation != Operation::kColumn;
  if (state.values == nullptr) {
    state.values = std::make_unique_for_overwrite<format::BlockArray<int64_t>>();
    if (is_constant) state.values->fill(node.constant);
  }
  int64_t* out = state.values->data();
  if (is_constant) return out;

  if (state.visit != visit_) state.computed = {};
  RowMask missing = rows;
  missing -= state.computed;
  if (!missing.Any()) return out;
  // What was computed before is computed again with the rest, so that it stays in place.
  state.visit = visit_;
  state.computed |= rows;
  if (state.computed.Count() >= format::kSparseRows) state.computed = RowMask::First(block_rows_);
  format::BlockArray<uint16_t> storage;
  const Selection selection = format::Select(state.computed, storage);
  if (node.operation == Operation::kColumn) {
    Column(value).Values().Gather(block_, selection, out);
    format::MoveToRows(selection, out);
  } else {
    Calculate(node, state.computed, selection, out);
  }
  return out;
}

void Evaluator::GatherText(NodeId value, Selection rows, format::TextArena& arena, std::string_view* out) {
  const Node& node = program_[value];
  if (node.operation == Operation::kColumn) return Column(value).GatherText(block_, rows, arena, out);
  const Owners owners(*list_, rows);
  format::BlockArray<uint16_t> storage;
  format::BlockArray<std::string_view> texts;
  const Selection selection = format::Select(owners.rows, storage);
  list_->Rows().GatherText(node.inputs[0], selection, arena, texts.data());
  format::MoveToRows(selection, texts.data());
  for (size_t i = 0; i < rows.count; ++i) out[i] = texts[owners.of_element[i]];
}

void Evaluator::Calculate(const Node& node, const RowMask& mask, Selection rows, int64_t* out) {
  if (ReducesList(node.operation)) return List(node.inputs[0]).Reduce(node, mask, out);
  if (node.operation == Operation::kRepeated) {
    const Owners owners(*list_, rows);
    const int64_t* values = list_->Rows().Values(node.inputs[0], owners.rows);
    for (size_t i = 0; i < rows.count; ++i) out[rows[i]] = values[owners.of_element[i]];
    return;
  }
  if (node.operation == Operation::kCharacters) return CountCharacters(node.inputs[0], rows, out);
  if (node.operation == Operation::kCase) {
    RowMask chosen = mask;
    Keep(node.inputs[0], chosen);
    RowMask others = mask;
    others -= chosen;
    return Blend(chosen, Values(node.inputs[1], chosen), Values(node.inputs[2], others), block_rows_, out);
  }
  Operands operands;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    operands.values[i] = Values(node.inputs[i], mask);
    operands.ranges[i] = program_[node.inputs[i]].range;
  }
  Compute(node, operands, rows, out);
}

void Evaluator::CountCharacters(NodeId text, Selection rows, int64_t* out) {
  const format::ColumnReader& column = Column(text);
  if (!column.HasTextDictionary()) {
    column.Strings().CountCharacters(block_, rows, out);
    return format::MoveToRows(rows, out);
  }
  const size_t entries = column.Strings().Size();
  std::vector<int64_t>& lengths = states_[text].entry_lengths;
  if (lengths.empty()) {
    lengths.resize(entries);
    for (size_t block = 0; block < format::BlockCount(entries); ++block) {
      column.Strings().CountCharacters(block, {.count = format::RowsInBlock(entries, block)},
                                       &lengths[block * format::kBlockRows]);
    }
  }
  column.Values().Gather(block_, rows, out);
  for (size_t i = 0; i < rows.count; ++i) out[i] = lengths.at(out[i]);
  format::MoveToRows(rows, out);
}

Interval Evaluator::Range(NodeId value, bool of_block) {
  const Node& node = program_[value];
  if (node.type == Type::kNested || ReducesList(node.operation)) return node.range;
  if (node.operation == Operation::kRepeated) return list_->Rows().Range(node.inputs[0], of_block);
  if (node.operation == Operation::kColumn) return of_block ? Column(value).Zone(block_) : Column(value).Range();
  std::array<Interval, 3> inputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (program_[node.inputs[i]].type == Type::kInteger) inputs[i] = Range(node.inputs[i], of_block);
  }
  return RangeOf(node, {inputs.data(), node.inputs.size()}).value_or(node.range);
}

}  // namespace fulmar::engine
