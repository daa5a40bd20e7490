#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/evaluator.h"
#include "engine/kernels.h"
#include "engine/program.h"

namespace fulmar::engine {

// One number that is kept for each group.
struct Measure {
  enum class Function : uint8_t { kCount, kSum, kMin, kMax };

  bool operator==(const Measure&) const = default;

  Function function = Function::kCount;
  // An integer or, for kSum, a real; anything for kCount, where nothing counts rows. NULLs are left out.
  std::optional<NodeId> argument;
  std::optional<NodeId> filter;
};

// The running state of one measure in many groups. A state travels as an Int128, which holds the bits of a real sum.
// Not thread-safe.
class Accumulator {
 public:
  // No group will see more than `max_rows`, which lets most sums stay in 64 bits.
  Accumulator(const Program& program, const Measure& measure, uint64_t max_rows);

  // Added groups have seen no rows.
  void Resize(size_t groups);
  format::Int128 State(size_t group) const { return kind_ == Kind::kWideSum ? wide_[group] : narrow_[group]; }
  void Merge(size_t group, format::Int128 state);

  // Adds one or more rows of the evaluator's block that all belong to one group, on encoded values where it can.
  void AddBlock(Evaluator& block, const format::RowMask& rows, size_t group);
  // Adds each of `rows`, which `selection` lists, to the group at its position in `groups`.
  void AddRows(Evaluator& block, const format::RowMask& rows, format::Selection selection, const uint32_t* groups);
  // The same for runs that make up `rows`. Returns false, having added nothing, if the measure needs each row's group.
  bool AddRuns(Evaluator& block, const format::RowMask& rows, std::span<const GroupRun> runs);

  // Has a sum also count its rows, in the bits that it can't reach, which spares them a second update. False unless
  // it takes every row and has the bits. Call it first, then only AddRows or AddRuns, and then HandOverCounts.
  bool CountRowsToo(const Program& program, uint64_t max_rows);
  void HandOverCounts(Accumulator& counts);

 private:
  enum class Kind : uint8_t { kCount, kSum, kWideSum, kRealSum, kMin, kMax };

  static Kind Choose(const Program& program, const Measure& measure, uint64_t max_rows);
  format::RowMask Contributing(Evaluator& block, const format::RowMask& selected) const;
  format::Int128 Reduce(Evaluator& block, const format::RowMask& rows) const;

  Kind kind_;
  Measure measure_;
  bool argument_is_column_;
  bool takes_every_row_;
  // What each row adds to a sum besides its value: zero, or a power of two.
  int64_t row_weight_ = 0;
  std::vector<int64_t> narrow_;
  std::vector<format::Int128> wide_;
};

}  // namespace fulmar::engine
