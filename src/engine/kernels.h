#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "engine/program.h"
#include "format/block.h"

// SIMD loops over one block. A value lies at the position of its row, whichever rows are selected; the other positions
// hold arbitrary numbers, which these may compute with and ignore. Reals are passed as their bits.
namespace fulmar::engine {

struct Operands {
  std::array<const int64_t*, 2> values{};
  std::array<Interval, 2> ranges{};
};

// Computes a value node other than a column, a constant or a kCase.
void Compute(const Node& node, const Operands& operands, format::Selection rows, int64_t* out);

// out = mask ? chosen : other.
void Blend(const format::RowMask& mask, const int64_t* chosen, const int64_t* other, size_t count, int64_t* out);

// Keeps the rows in which a comparison holds.
void KeepCompared(Operation comparison, const int64_t* left, const int64_t* right, size_t count, format::RowMask& mask);

Interval FindRange(const int64_t* values, format::Selection rows);
double SumReals(const int64_t* values, format::Selection rows);

// Consecutive rows of a block that are in one group.
struct GroupRun {
  uint32_t group;
  uint16_t begin;
  uint16_t end;
};

// Shorter runs are added faster row by row.
inline constexpr size_t kRowsPerRun = 16;
using RunStorage = std::array<GroupRun, format::kBlockRows / kRowsPerRun + 2>;

// None unless the rows are consecutive, and their runs are long from the start, as where the key follows the sort
// order.
std::span<GroupRun> FindRuns(format::Selection rows, const uint32_t* groups, RunStorage& runs);
// Adds each value of a run, and `row_weight` with it, to the sum of the run's group.
void SumRuns(const int64_t* values, std::span<const GroupRun> runs, int64_t row_weight, int64_t* sums);
void SumRuns(const uint32_t* values, std::span<const GroupRun> runs, int64_t row_weight, int64_t* sums);

// slots = slots * size + codes.
void CombineCodes(const uint32_t* codes, uint32_t size, size_t count, uint32_t* slots);
// Spreads each slot over `copies` neighbours, a power of two, that rows take in turn.
void SpreadSlots(uint32_t copies, size_t count, uint32_t* slots);

}  // namespace fulmar::engine
