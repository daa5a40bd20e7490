#include "sql/rollups/choice.h"

#include <algorithm>

#include "sql/rollups/registry.h"
#include "sql/scan/value_tests.h"

namespace fulmar::sql::rollups {
namespace {

// The share of the rows that a range of a sort column is taken to leave.
constexpr double kRangeShare = 0.3;
// The estimates are rough, so the table is preferred only if it is far cheaper.
constexpr double kTableMargin = 2;
constexpr double kFewRows = 10'000;

// The share of a tablet's rows that a search of its sort key leaves.
double SearchedShare(const catalog::TableSnapshot& table, Source source, const Expressions& filters) {
  using enum duckdb::ExpressionType;
  double share = 1;
  for (const format::ColumnId column : table.Definition().sorted_by) {
    const auto distinct = static_cast<double>(std::max<uint64_t>(table.Statistics(column).distinct_estimate, 1));
    std::optional<double> listed;
    bool has_range = false;
    for (const ExpressionPointer& filter : filters) {
      const auto& arguments = ArgumentsOf(*filter);
      const auto is_column = [&](const ExpressionPointer& argument) { return IndexIn(source, *argument) == column; };
      if (ColumnsOf(*filter).size() != 1 || std::ranges::none_of(arguments, is_column)) continue;
      const duckdb::ExpressionType type = filter->GetExpressionType();
      if (type == COMPARE_EQUAL || type == COMPARE_IN) listed = static_cast<double>(arguments.size() - 1);
      has_range |= type == COMPARE_LESSTHAN || type == COMPARE_LESSTHANOREQUALTO || type == COMPARE_GREATERTHAN ||
                   type == COMPARE_GREATERTHANOREQUALTO;
    }
    if (!listed) return has_range ? share * kRangeShare : share;
    share *= std::min(1.0, *listed / distinct);
  }
  return share;
}

// `table_cost` is that of the query on the table alone.
double CostOf(const Candidate& candidate, const catalog::TableSnapshot& table, double table_cost, bool is_cached) {
  const table::RollupParts::Coverage& coverage = candidate.coverage;
  if (coverage.rows == 0) return table_cost;
  const double covered = static_cast<double>(coverage.rows) / static_cast<double>(table.Rows());
  const double groups = static_cast<double>(coverage.groups) *
                        SearchedShare(candidate.parts->Groups(), Source::kRollup, candidate.match.of_groups.filters);
  return is_cached ? groups / covered : groups + (1 - covered) * table_cost;
}

std::string Describe(const Candidate& chosen, const catalog::TableSnapshot& table) {
  return fmt::format("Rollup: {} is used: its {} groups stand for {} of {} rows, in {} of {} tablets{}", chosen.name,
                     chosen.coverage.groups, chosen.coverage.rows, table.Rows(), chosen.coverage.tablets,
                     table.StoredTabletCount(),
                     chosen.match.cut_buckets ? "; buckets that a bound cuts are read from the table" : "");
}

}  // namespace

std::string NotUsed(const catalog::RollupDefinition& rollup, std::string_view reason) {
  return fmt::format("Rollup: {}.{} is not used: {}", rollup.schema, rollup.name, reason);
}

std::optional<Candidate> Choose(duckdb::ClientContext& context, const AggregateQuery& query,
                                const catalog::TableSnapshot& table, const ChoiceOptions& options) {
  const auto note = [&](std::string line) {
    if (options.notes != nullptr) options.notes->push_back(std::move(line));
  };
  const double table_cost = static_cast<double>(table.Rows()) * SearchedShare(table, Source::kTable, query.filters);
  std::vector<Candidate> candidates;
  for (const catalog::RollupDefinition& definition : table.Definition().rollups) {
    // Whatever is wrong with a rollup, the table still has the answer.
    try {
      Candidate candidate{definition.schema + "." + definition.name,
                          Registry::Of(*context.db).Get(table.Definition(), definition)};
      candidate.match = Match::Of(context, query, table.Definition(), candidate.rollup->Computes(), options.pin);
      candidate.rollup->Load();
      candidate.parts = candidate.rollup->Parts();
      candidate.coverage = candidate.parts->CoverageOf(table);
      if (candidate.coverage.tablets == 0 && !options.is_cached) throw Mismatch("it is not built for any tablet");
      candidate.cost = CostOf(candidate, table, table_cost, options.is_cached);
      if (candidate.cost > kTableMargin * table_cost + kFewRows) {
        throw Mismatch("the query would read about {:.0f} rows with it, and {:.0f} by the table's own sort order",
                       candidate.cost, table_cost);
      }
      candidates.push_back(std::move(candidate));
    } catch (const Error& error) {
      note(NotUsed(definition, error.what()));
    }
  }
  if (candidates.empty()) return std::nullopt;
  const auto best = std::ranges::min_element(candidates, {}, [](const Candidate& candidate) {
    return std::pair(candidate.cost, candidate.rollup->Computes().keys.size());
  });
  for (const Candidate& other : candidates) {
    if (&other == &*best) continue;
    note(fmt::format("Rollup: {} is not used: the query would read about {:.0f} rows with it, and {:.0f} with {}",
                     other.name, other.cost, best->cost, best->name));
  }
  note(Describe(*best, table));
  return std::move(*best);
}

}  // namespace fulmar::sql::rollups
