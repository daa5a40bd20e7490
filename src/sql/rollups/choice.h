#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sql/rollups/match.h"
#include "sql/rollups/rollup.h"

namespace fulmar::sql::rollups {

// A rollup that can answer a query, with its parts at one moment.
struct Candidate {
  std::string name;
  std::shared_ptr<Rollup> rollup;
  std::shared_ptr<const table::RollupParts> parts;
  table::RollupParts::Coverage coverage;
  Match match;
  // About how many rows the query would read.
  double cost = 0;
};

struct ChoiceOptions {
  // Whether the plan will be kept for later snapshots. It then counts on the parts that are yet to be built.
  bool is_cached = false;
  ParameterPinner pin;
  // Unless null, it gets a line for each rollup, which says why it was or was not chosen.
  std::vector<std::string>* notes = nullptr;
};

// The rollup, among those of the table at the path's end, with which the query reads least. Nothing if there is none.
std::optional<Candidate> Choose(duckdb::ClientContext& context, const AggregateQuery& query,
                                const catalog::TableSnapshot& table, const ChoiceOptions& options);

// For `notes`.
std::string NotUsed(const catalog::RollupDefinition& rollup, std::string_view reason);

}  // namespace fulmar::sql::rollups
