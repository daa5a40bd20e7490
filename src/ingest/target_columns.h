#pragma once

#include <string>
#include <vector>

#include "ingest/conversion.h"

// Decides which columns a load fills, and their types. The inputs' columns are matched by name, in any letter case.
namespace fulmar::ingest {

// The columns that --types names.
std::vector<TargetColumn> ParseChosenTypes(const LoadContext& context);

// Every column that any input has, in the order in which they first appear, each with a type that holds all its values.
std::vector<TargetColumn> InferColumns(const LoadContext& context, const Inputs& inputs,
                                       const std::vector<TargetColumn>& chosen);

// Those of a table's columns that any input has. Throws if an input has one that the table lacks, or lacks one that
// the table needs.
std::vector<TargetColumn> MatchColumns(const LoadContext& context, const Inputs& inputs, const TargetTable& table,
                                       const std::vector<TargetColumn>& chosen);

}  // namespace fulmar::ingest
