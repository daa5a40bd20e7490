#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/scan.h"

namespace fulmar::engine {

struct SortKey {
  NodeId value = 0;
  bool descending = false;
  bool nulls_first = false;
};

struct TopNPlan {
  // About the most bytes that one TopN takes.
  double MemoryEstimate(const Program& program) const;

  std::vector<SortKey> keys;
  // Above zero.
  size_t limit = 1;
};

struct RowAddress {
  auto operator<=>(const RowAddress&) const = default;

  catalog::TabletPosition tablet = 0;
  uint32_t row = 0;
};

// The first rows in a sort order that one thread has found. It reads only the sort keys, and as it fills it narrows
// the scan to rows that could still get in. Not thread-safe. The program and the plan must outlive it.
class TopN {
 public:
  TopN(const Program& program, const TopNPlan& plan);

  // Considers all the morsels that the cursor gets.
  void Consume(ScanCursor& cursor);
  // Considers the one that it is at. Rows may then give up to twice as many as the limit.
  void ConsumeMorsel(ScanCursor& cursor);
  void Merge(const TopN& other);

  // In the order of the table, not of the sort.
  std::vector<RowAddress> Rows() const;

 private:
  struct Candidate {
    std::vector<std::optional<format::Key>> keys;
    RowAddress address;
  };

  // One sort key in the selected rows of a block, side by side.
  struct KeyColumn {
    bool is_text = false;
    format::RowMask valid;
    format::BlockArray<int64_t> numbers;
    format::BlockArray<std::string_view> texts;
  };

  void ConsumeBlock(ScanCursor& cursor);
  void ReadKey(Evaluator& block, const format::RowMask& rows, format::Selection selection, size_t position);
  bool Precedes(size_t index, size_t row, const Candidate& other) const;
  bool Precedes(const Candidate& one, const Candidate& other) const;
  void Trim();
  void RestrictScan(ScanCursor& cursor) const;

  const Program& program_;
  const TopNPlan& plan_;
  std::vector<KeyColumn> columns_;
  format::TextArena arena_;
  // Once there have been `limit`, the one at limit - 1 is the last of the first `limit`, and the rest precede it too.
  std::vector<Candidate> candidates_;
  bool is_full_ = false;
};

}  // namespace fulmar::engine
