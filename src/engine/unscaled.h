#pragma once

#include <optional>

#include "engine/program.h"

namespace fulmar::engine {

// For a node that multiplies an integer by a positive constant, or floor-divides it by one: the values of that integer
// for which the node has one of `values`. Nothing for any other node. So a test of `ts::DATE` prunes as one of `ts`
// does.
std::optional<format::ValueSet> Unscaled(const Program& program, NodeId node, const format::ValueSet& values);

}  // namespace fulmar::engine
