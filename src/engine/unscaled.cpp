#include "engine/unscaled.h"

#include <algorithm>
#include <limits>

#include "format/block.h"

namespace fulmar::engine {

std::optional<format::ValueSet> Unscaled(const Program& program, NodeId node, const format::ValueSet& values) {
  using format::Int128;
  using Limits = std::numeric_limits<int64_t>;
  const Node& scaled = program[node];
  const bool multiplies = scaled.operation == Operation::kMultiply;
  if (scaled.type != Type::kInteger || (!multiplies && scaled.operation != Operation::kFloorDivide))
    return std::nullopt;
  const Node& factor = program[scaled.inputs[1]];
  if (factor.operation != Operation::kConstant || factor.constant <= 0) return std::nullopt;

  // The least integer for which the node has this value or more.
  const auto first = [&](const format::Key& key) {
    const Int128 value = std::get<int64_t>(key);
    if (!multiplies) return std::max<Int128>(value * factor.constant, Limits::min());
    return value / factor.constant + (value % factor.constant > 0 ? 1 : 0);
  };
  format::ValueSet inputs{.accepts_null = values.accepts_null};
  for (const auto& [low, high] : values.ranges) {
    if (first(low) > Limits::max()) break;
    inputs.ranges.emplace_back().low = static_cast<int64_t>(first(low));
    if (high && first(*high) <= Limits::max()) inputs.ranges.back().high = static_cast<int64_t>(first(*high));
  }
  return inputs.Unite({});  // Drops the ranges that are empty, and joins those that touch.
}

}  // namespace fulmar::engine
