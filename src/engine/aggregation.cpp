#include "engine/aggregation.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "engine/kernels.h"
#include "engine/list_evaluator.h"

namespace fulmar::engine {
namespace {

using KeyWords = std::array<int64_t, GroupTable::kMaxParts + 1>;

// Slots are used while they fit in the second cache, and while merging them costs little beside the rows.
constexpr size_t kMaxSlots = size_t{1} << 16;
constexpr size_t kAlwaysWorthSlots = 512;
// Copies are made while one accumulator's states stay in a small part of the first cache.
constexpr size_t kMaxCopiedStates = 1024;
constexpr uint32_t kMaxCopies = 8;

// Removes the states of `groups` that come after the last of the top.
void KeepTop(const TopGroups& top, const std::vector<Accumulator>& measures, std::vector<uint32_t>& groups) {
  if (groups.size() <= top.limit) return;
  const auto has_place = [&](uint32_t group) { return measures[top.count].State(group) != 0; };
  const auto rank = [&](uint32_t group) {
    const format::Int128 state = measures[top.measure].State(group);
    return top.descending ? -state : state;
  };
  std::vector<format::Int128> ranks;
  ranks.reserve(groups.size());
  for (const uint32_t group : groups) {
    if (has_place(group)) ranks.push_back(rank(group));
  }
  if (ranks.size() <= top.limit) return;
  std::ranges::partial_sort(ranks, ranks.begin() + static_cast<std::ptrdiff_t>(top.limit));
  std::erase_if(groups, [&](uint32_t group) { return rank(group) > ranks[top.limit - 1] && has_place(group); });
}

// The most rows or elements that an aggregation can be given.
uint64_t MostRows(const Program& program, const AggregationPlan& plan) {
  return plan.unnest ? program.Table().TabletCount() * format::kMaxTabletValues : program.Table().Rows();
}

// Steps, as a ScanCursor does through rows, through the elements that pass in the rest of that cursor's morsel.
class ElementCursor {
 public:
  ElementCursor(const Program& program, ScanCursor& rows, Unnest unnest)
      : rows_(rows), filter_(unnest.filter), list_(program, rows.Values(), unnest.list) {
    walk_.emplace(list_, rows_.Rows());
  }

  bool NextBlock() {
    do {
      while (!walk_->Next()) {
        if (!rows_.NextBlock()) return false;
        walk_.emplace(list_, rows_.Rows());
      }
      Values().Keep(filter_, walk_->Elements());
    } while (!Rows().Any());
    return true;
  }

  const format::RowMask& Rows() { return walk_->Elements(); }
  Evaluator& Values() { return list_.Elements(); }
  size_t ElementsInTablet() const { return list_.ElementsInTablet(); }

 private:
  ScanCursor& rows_;
  NodeId filter_;
  // Not the one of the rows' evaluator, which may walk the same list meanwhile.
  ListEvaluator list_;
  std::optional<ElementWalk> walk_;
};

}  // namespace

size_t AggregationPlan::Add(const Program& program, Measure measure) {
  if (measure.function == Measure::Function::kCount && measure.argument && !program[*measure.argument].nullable) {
    measure.argument.reset();
  }
  const size_t position = std::ranges::find(measures, measure) - measures.begin();
  if (position == measures.size()) measures.push_back(measure);
  return position;
}

double AggregationPlan::GroupsEstimate(const Program& program) const {
  double groups = 1;
  for (const NodeId key : keys) groups *= program[key].distinct_estimate + (program[key].nullable ? 1 : 0);
  return std::min(groups, static_cast<double>(MostRows(program, *this) + 1));
}

double AggregationPlan::MemoryEstimate(const Program& program) const {
  // Hash slots are at least a quarter full, and arrays at least half.
  constexpr double kSlotBytes = 4 * 8;
  const auto group_bytes = static_cast<double>(2 * (8 * (keys.size() + 1) + 16 * measures.size())) + kSlotBytes;
  double bytes = GroupsEstimate(program) * group_bytes;
  for (const NodeId key : keys) {
    if (program[key].type != Type::kText) continue;
    bytes += program[key].distinct_estimate * (2 * (program.LongestText(key) + 8) + kSlotBytes);
  }
  return bytes;
}

Aggregation::Aggregation(const Program& program, const AggregationPlan& plan)
    : program_(program), plan_(plan), table_(plan.keys.size()) {
  for (const Measure& measure : plan.measures) totals_.emplace_back(program, measure, MostRows(program, plan));
  if (plan.keys.empty()) FindGroup(KeyWords{}.data());
}

uint32_t Aggregation::FindGroup(const int64_t* key) {
  const size_t size = table_.Size();
  const uint32_t group = table_.Find(key);
  if (group == size) {
    for (Accumulator& total : totals_) total.Resize(size + 1);
  }
  return group;
}

void Aggregation::Consume(ScanCursor& cursor) {
  while (cursor.NextMorsel()) ConsumeMorsel(cursor);
  MergeSlots(std::nullopt);
}

std::vector<uint32_t> Aggregation::Finish(const std::optional<TopGroups>& top) {
  // If the last slots hold every row, they are the groups, and most need no key.
  MergeSlots(GroupCount() == 0 ? top : std::nullopt);
  std::vector<uint32_t> groups(GroupCount());
  std::iota(groups.begin(), groups.end(), 0);
  if (top) KeepTop(*top, totals_, groups);
  return groups;
}

void Aggregation::ConsumeMorsel(ScanCursor& cursor) {
  if (!cursor.NextBlock()) return;
  MergeSlots(std::nullopt);
  if (plan_.unnest) {
    ElementCursor elements(program_, cursor, *plan_.unnest);
    if (elements.NextBlock()) ConsumeBlocks(elements, elements.ElementsInTablet());
    return;
  }
  for (std::vector<const catalog::IndexDefinition*> used; const Measure& measure : plan_.measures) {
    if (measure.filter) cursor.Values().SearchIndexes(*measure.filter, used);
  }
  ConsumeBlocks(cursor, cursor.CurrentMorsel().rows.Size());
}

template <typename Cursor>
void Aggregation::ConsumeBlocks(Cursor& cursor, size_t rows) {
  KeyReader keys(program_, plan_.keys, cursor.Values(), table_);
  const auto slot_count = keys.SlotCount(std::clamp(rows / 2, kAlwaysWorthSlots, kMaxSlots));
  Slots slots;
  do {
    if (KeyWords key; keys.ReadSharedKey(cursor.Rows(), key.data())) {
      const uint32_t group = plan_.keys.empty() ? 0 : FindGroup(key.data());
      for (Accumulator& total : totals_) total.AddBlock(cursor.Values(), cursor.Rows(), group);
    } else if (slot_count) {
      if (slots.count == 0) slots = MakeSlots(*slot_count, rows);
      AddBySlot(cursor.Values(), cursor.Rows(), keys, slots);
    } else {
      AddByHash(cursor.Values(), cursor.Rows(), keys);
    }
  } while (cursor.NextBlock());
  if (slots.count > 0) unmerged_.emplace(cursor.Values().Tablet(), std::move(keys), std::move(slots));
}

Aggregation::Slots Aggregation::MakeSlots(size_t count, size_t rows) const {
  Slots slots{.count = count};
  while (slots.copies < kMaxCopies && 2 * count * slots.copies <= std::min(kMaxCopiedStates, rows / 16))
    slots.copies *= 2;
  for (const Measure& measure : plan_.measures) {
    Accumulator& accumulator = slots.accumulators.emplace_back(program_, measure, rows);
    accumulator.Resize(count * slots.copies);
    if (slots.counter == 0 && accumulator.CountRowsToo(program_, rows)) slots.counter = slots.accumulators.size() - 1;
  }
  return slots;
}

void Aggregation::AddBySlot(Evaluator& block, const format::RowMask& rows, KeyReader& keys, Slots& slots) {
  format::BlockArray<uint32_t> groups;
  keys.ReadSlots(rows, groups.data());
  format::BlockArray<uint16_t> storage;
  const format::Selection selection = format::Select(rows, storage);
  RunStorage run_storage;
  const std::span<GroupRun> runs = FindRuns(selection, groups.data(), run_storage);
  // A run goes to its slot's first copy in every measure, since a copy that has counted no row is passed over.
  for (GroupRun& run : runs) run.group *= slots.copies;
  if (slots.copies > 1 && runs.empty()) SpreadSlots(slots.copies, block.BlockRows(), groups.data());
  bool are_groups_stale = slots.copies > 1 && !runs.empty();
  for (Accumulator& accumulator : std::span(slots.accumulators).subspan(slots.counter == 0 ? 0 : 1)) {
    if (!runs.empty() && accumulator.AddRuns(block, rows, runs)) continue;
    if (std::exchange(are_groups_stale, false)) {
      for (const GroupRun run : runs) std::fill(groups.data() + run.begin, groups.data() + run.end, run.group);
    }
    accumulator.AddRows(block, rows, selection, groups.data());
  }
}

void Aggregation::AddByHash(Evaluator& block, const format::RowMask& rows, KeyReader& keys) {
  format::BlockArray<uint16_t> storage;
  const format::Selection selection = format::Select(rows, storage);
  key_words_.resize(std::max(key_words_.size(), selection.count * table_.KeyWords()));
  keys.ReadKeys(rows, selection, key_words_.data());
  format::BlockArray<uint32_t> groups;
  table_.FindAll(key_words_.data(), selection.count, groups.data());
  format::MoveToRows(selection, groups.data());
  for (Accumulator& total : totals_) {
    total.Resize(table_.Size());
    total.AddRows(block, rows, selection, groups.data());
  }
}

void Aggregation::MergeSlots(const std::optional<TopGroups>& top) {
  if (!unmerged_) return;
  Slots& slots = unmerged_->slots;
  if (slots.counter != 0) slots.accumulators[slots.counter].HandOverCounts(slots.accumulators[0]);
  std::vector<uint32_t> used;
  used.reserve(slots.count);
  for (uint32_t first = 0; first < slots.count * slots.copies; first += slots.copies) {
    for (uint32_t copy = first + 1; copy < first + slots.copies; ++copy) {
      if (slots.accumulators[0].State(copy) == 0) continue;
      for (Accumulator& accumulator : slots.accumulators) accumulator.Merge(first, accumulator.State(copy));
    }
    if (slots.accumulators[0].State(first) != 0) used.push_back(first);
  }
  if (top) KeepTop(*top, slots.accumulators, used);

  for (Accumulator& total : totals_) total.Resize(GroupCount() + used.size());
  KeyWords key;
  for (const uint32_t state : used) {
    unmerged_->keys.KeyOfSlot(state >> std::countr_zero(slots.copies), key.data());
    const uint32_t group = table_.Find(key.data());
    for (size_t i = 0; i < totals_.size(); ++i) totals_[i].Merge(group, slots.accumulators[i].State(state));
  }
  for (Accumulator& total : totals_) total.Resize(GroupCount());
  unmerged_.reset();
}

void Aggregation::Merge(const Aggregation& other) {
  KeyWords key;
  for (size_t source = 0; source < other.GroupCount(); ++source) {
    std::ranges::copy(other.table_.Key(source), key.begin());
    for (size_t part = 0; part < plan_.keys.size(); ++part) {
      if (program_[plan_.keys[part]].type == Type::kText && !other.KeyIsNull(source, part)) {
        key[part] = table_.Intern(other.TextKey(source, part));
      }
    }
    const uint32_t group = FindGroup(key.data());
    for (size_t i = 0; i < totals_.size(); ++i) totals_[i].Merge(group, other.State(source, i));
  }
}

}  // namespace fulmar::engine
