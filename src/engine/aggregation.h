#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/accumulator.h"
#include "engine/group_table.h"
#include "engine/key_reader.h"
#include "engine/scan.h"

namespace fulmar::engine {

// Puts the elements of a list that pass a filter in the place of rows.
struct Unnest {
  NodeId list = 0;
  NodeId filter = 0;
};

struct AggregationPlan {
  // The measure's position, which equal measures share. The first counts each group's rows.
  size_t Add(const Program& program, Measure measure);

  // About the most groups that there can be, and the most bytes that one Aggregation takes for them.
  double GroupsEstimate(const Program& program) const;
  double MemoryEstimate(const Program& program) const;

  // Integers and text columns, at most GroupTable::kMaxParts. With none, there is always exactly one group.
  std::vector<NodeId> keys;
  std::vector<Measure> measures{Measure{}};
  std::optional<Unnest> unnest;
};

// The first groups in the order of one measure's state, which is an integer.
struct TopGroups {
  size_t measure = 0;
  // Where this measure is zero, a group has no place in that order.
  size_t count = 0;
  bool descending = false;
  // Above zero.
  size_t limit = 1;
};

// The groups that one thread has found. Not thread-safe. The program and the plan must outlive it.
class Aggregation {
 public:
  Aggregation(const Program& program, const AggregationPlan& plan);

  // Adds all the morsels that the cursor gets.
  void Consume(ScanCursor& cursor);
  // Or else, add the one that it is at, and after the last call Finish. That returns all groups, or those of `top` with
  // all that tie with them or have no place. The others may never be made.
  void ConsumeMorsel(ScanCursor& cursor);
  std::vector<uint32_t> Finish(const std::optional<TopGroups>& top);

  void Merge(const Aggregation& other);

  size_t GroupCount() const { return table_.Size(); }
  bool KeyIsNull(size_t group, size_t part) const { return (table_.Key(group).back() >> part & 1) != 0; }
  int64_t IntegerKey(size_t group, size_t part) const { return table_.Key(group)[part]; }
  std::string_view TextKey(size_t group, size_t part) const { return table_.Text(IntegerKey(group, part)); }
  format::Int128 State(size_t group, size_t measure) const { return totals_[measure].State(group); }

 private:
  // The accumulators of a morsel whose keys index an array. Each slot has several copies, which rows take in turn, so
  // that an update doesn't wait for the one before it.
  struct Slots {
    size_t count = 0;
    uint32_t copies = 1;
    std::vector<Accumulator> accumulators;
    // The one that counts the rows. Unless it is the first, that gets the counts only at the end.
    size_t counter = 0;
  };

  // The slots of the last morsel, and what it takes to find their keys.
  struct Unmerged {
    std::shared_ptr<const format::TabletReader> tablet;
    KeyReader keys;
    Slots slots;
  };

  // Takes a cursor, over rows or elements, that is at its first block and has at most `rows` of them.
  template <typename Cursor>
  void ConsumeBlocks(Cursor& cursor, size_t rows);
  Slots MakeSlots(size_t count, size_t rows) const;
  void AddBySlot(Evaluator& block, const format::RowMask& rows, KeyReader& keys, Slots& slots);
  void AddByHash(Evaluator& block, const format::RowMask& rows, KeyReader& keys);
  void MergeSlots(const std::optional<TopGroups>& top);
  uint32_t FindGroup(const int64_t* key);

  const Program& program_;
  const AggregationPlan& plan_;
  GroupTable table_;
  std::vector<Accumulator> totals_;
  std::vector<int64_t> key_words_;
  std::optional<Unmerged> unmerged_;
};

}  // namespace fulmar::engine
