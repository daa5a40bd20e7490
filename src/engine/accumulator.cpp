#include "engine/accumulator.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "format/kernels.h"

namespace fulmar::engine {
namespace {

using format::Int128;
using format::RowMask;
using format::Selection;

int64_t AddReals(int64_t left, int64_t right) {
  return std::bit_cast<int64_t>(std::bit_cast<double>(left) + std::bit_cast<double>(right));
}

Int128 GreatestMagnitude(const Node& value) { return std::max(-Int128{value.range.low}, Int128{value.range.high}); }

template <typename State, typename Update>
void Scatter(Selection rows, const uint32_t* __restrict groups, State* __restrict states, Update update) {
  if (rows.count == 0) return;
  if (const size_t first = rows[0]; rows[rows.count - 1] - first + 1 == rows.count) {
#pragma GCC unroll 8
    for (size_t row = first; row < first + rows.count; ++row) update(states[groups[row]], row);
  } else {
#pragma GCC unroll 8
    for (size_t i = 0; i < rows.count; ++i) update(states[groups[rows.rows[i]]], rows.rows[i]);
  }
}

}  // namespace

Accumulator::Accumulator(const Program& program, const Measure& measure, uint64_t max_rows)
    : kind_(Choose(program, measure, max_rows)),
      measure_(measure),
      argument_is_column_(measure.argument && program[*measure.argument].operation == Operation::kColumn),
      takes_every_row_(!measure.filter && (!measure.argument || !program[*measure.argument].nullable)) {}

Accumulator::Kind Accumulator::Choose(const Program& program, const Measure& measure, uint64_t max_rows) {
  if (measure.function == Measure::Function::kCount || !measure.argument) return Kind::kCount;
  if (measure.function == Measure::Function::kMin) return Kind::kMin;
  if (measure.function == Measure::Function::kMax) return Kind::kMax;
  const Node& argument = program[*measure.argument];
  if (argument.type == Type::kReal) return Kind::kRealSum;
  return GreatestMagnitude(argument) * max_rows <= std::numeric_limits<int64_t>::max() ? Kind::kSum : Kind::kWideSum;
}

bool Accumulator::CountRowsToo(const Program& program, uint64_t max_rows) {
  if (kind_ != Kind::kSum || !takes_every_row_ || !measure_.argument) return false;
  const int64_t weight = int64_t{1} << (63 - std::bit_width(max_rows | 1));
  if (2 * GreatestMagnitude(program[*measure_.argument]) * max_rows >= weight) return false;
  row_weight_ = weight;
  return true;
}

// A sum is under half a weight either way, so the nearest multiple is the count.
void Accumulator::HandOverCounts(Accumulator& counts) {
  const int64_t weight = std::exchange(row_weight_, 0);
  const int shift = std::countr_zero(static_cast<uint64_t>(weight));
  for (size_t group = 0; group < narrow_.size(); ++group) {
    counts.narrow_[group] = (narrow_[group] + weight / 2) >> shift;
    narrow_[group] -= counts.narrow_[group] * weight;
  }
}

void Accumulator::Resize(size_t groups) {
  if (kind_ == Kind::kWideSum) return wide_.resize(groups);
  const Interval nothing;
  narrow_.resize(groups, kind_ == Kind::kMin ? nothing.low : kind_ == Kind::kMax ? nothing.high : 0);
}

void Accumulator::Merge(size_t group, Int128 state) {
  if (kind_ == Kind::kWideSum) {
    wide_[group] += state;
    return;
  }
  int64_t& own = narrow_[group];
  const auto other = static_cast<int64_t>(state);
  if (kind_ == Kind::kCount || kind_ == Kind::kSum) own += other;
  if (kind_ == Kind::kRealSum) own = AddReals(own, other);
  if (kind_ == Kind::kMin) own = std::min(own, other);
  if (kind_ == Kind::kMax) own = std::max(own, other);
}

RowMask Accumulator::Contributing(Evaluator& block, const RowMask& selected) const {
  RowMask rows = selected;
  if (measure_.filter) block.Keep(*measure_.filter, rows);
  if (measure_.argument) block.KeepValid(*measure_.argument, rows);
  return rows;
}

void Accumulator::AddBlock(Evaluator& block, const RowMask& rows, size_t group) {
  if (takes_every_row_) return Merge(group, Reduce(block, rows));
  const RowMask contributing = Contributing(block, rows);
  if (contributing.Any()) Merge(group, Reduce(block, contributing));
}

Int128 Accumulator::Reduce(Evaluator& block, const RowMask& rows) const {
  if (kind_ == Kind::kCount || !measure_.argument) return rows.Count();
  const NodeId argument = *measure_.argument;
  if (kind_ == Kind::kSum || kind_ == Kind::kWideSum) {
    if (argument_is_column_) return block.Column(argument).Values().Sum(block.Block(), rows);
    return format::SumValues(block.Values(argument, rows), block.BlockRows(), rows);
  }
  format::BlockArray<uint16_t> storage;
  if (kind_ == Kind::kRealSum) {
    return std::bit_cast<int64_t>(SumReals(block.Values(argument, rows), format::Select(rows, storage)));
  }
  const bool zone_is_exact =
      argument_is_column_ && !measure_.filter && rows == Contributing(block, RowMask::First(block.BlockRows()));
  const Interval range = zone_is_exact ? block.BlockRange(argument)
                                       : FindRange(block.Values(argument, rows), format::Select(rows, storage));
  return kind_ == Kind::kMin ? range.low : range.high;
}

bool Accumulator::AddRuns(Evaluator& block, const RowMask& rows, std::span<const GroupRun> runs) {
  if (kind_ != Kind::kCount && kind_ != Kind::kSum) return false;
  if (!takes_every_row_ && Contributing(block, rows) != rows) return false;
  if (kind_ == Kind::kCount || !measure_.argument) {
    for (const auto [group, begin, end] : runs) narrow_[group] += end - begin;
    return true;
  }
  const NodeId argument = *measure_.argument;
  const Interval range = argument_is_column_ ? block.BlockRange(argument) : Interval();
  if (argument_is_column_ && format::Distance(range.low, range.high) <= std::numeric_limits<uint32_t>::max()) {
    format::BlockArray<uint32_t> distances;
    block.Column(argument).Values().DecodeNarrow(block.Block(), range.low, distances.data());
    SumRuns(distances.data(), runs, row_weight_ + range.low, narrow_.data());
  } else {
    SumRuns(block.Values(argument, rows), runs, row_weight_, narrow_.data());
  }
  return true;
}

void Accumulator::AddRows(Evaluator& block, const RowMask& rows, Selection selection, const uint32_t* groups) {
  format::BlockArray<uint16_t> storage;
  const RowMask contributing = Contributing(block, rows);
  if (contributing != rows) selection = format::Select(contributing, storage);
  const int64_t* values =
      kind_ != Kind::kCount && measure_.argument ? block.Values(*measure_.argument, contributing) : nullptr;
  const auto scatter = [&](auto update) { Scatter(selection, groups, narrow_.data(), update); };
  switch (kind_) {
    case Kind::kCount:
      return scatter([](int64_t& count, size_t) { ++count; });
    case Kind::kSum:
      return scatter([values, weight = row_weight_](int64_t& sum, size_t row) { sum += values[row] + weight; });
    case Kind::kWideSum:
      return Scatter(selection, groups, wide_.data(), [values](Int128& sum, size_t row) { sum += values[row]; });
    case Kind::kRealSum:
      return scatter([values](int64_t& sum, size_t row) { sum = AddReals(sum, values[row]); });
    case Kind::kMin:
      return scatter([values](int64_t& least, size_t row) { least = std::min(least, values[row]); });
    case Kind::kMax:
      return scatter([values](int64_t& greatest, size_t row) { greatest = std::max(greatest, values[row]); });
  }
}

}  // namespace fulmar::engine
