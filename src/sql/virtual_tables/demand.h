#pragma once

#include <duckdb/main/client_context.hpp>
#include <duckdb/planner/logical_operator.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sql/logical_plans.h"
#include "sql/virtual_tables/definition.h"

// What a bound query asks of one mention of a virtual table. In the expressions here, a BoundReferenceExpression stands
// for the virtual table's column at its index.
namespace fulmar::sql::virtual_tables {

using ExpressionPointer = duckdb::unique_ptr<duckdb::Expression>;

// Compares a dimension, or a rounding of the time, with values that are fixed for an execution.
struct Test {
  size_t column = 0;
  duckdb::interval_t rounding{};
  // =, <, <=, > or >=. It holds if it does for any of the values.
  duckdb::ExpressionType comparison = duckdb::ExpressionType::COMPARE_EQUAL;
  // The type of the values, and their places among the operands.
  duckdb::LogicalType type;
  std::vector<size_t> operands;
  // Whether the query wants only rows that pass.
  bool filters = false;
};

// It holds nothing of the plan or the session.
struct Demand {
  std::shared_ptr<const Definition> definition;
  // Ascending.
  std::vector<size_t> dimensions;
  std::vector<size_t> metrics;
  // Whether it asks which values the dimensions have, whatever the metrics are.
  bool lists_dimensions = false;
  // Unless empty, why only the rows of a detail table will do.
  std::string needs_detail;
  // Those with which it looks at the time, other than in tests.
  std::vector<duckdb::interval_t> resolutions;
  std::vector<Test> tests;
};

// A mention, and where it is in its plan, which must not change until the mention is replaced.
struct Mention {
  // A call of the aggregate that takes the rows.
  struct Call {
    ExpressionPointer expression;
    // Nothing for one that reads only dimensions.
    std::optional<size_t> metric;
    bool counts_rows = false;
  };

  Demand demand;
  std::vector<ExpressionPointer> operands;
  // From the placeholder up to that aggregate, if summaries will do and there is one. Otherwise the placeholder alone.
  std::vector<OperatorPointer*> path;
  std::vector<Call> calls;
  // Whether each table can be filtered and aggregated by itself, with these and the calls.
  bool is_separable = false;
  std::vector<ExpressionPointer> conjuncts;
  std::vector<ExpressionPointer> groups;
};

bool MentionsVirtualTable(const duckdb::LogicalOperator& plan);
// Nothing if the plan has none left.
std::optional<Mention> FindMention(duckdb::ClientContext& context, OperatorPointer& plan);

}  // namespace fulmar::sql::virtual_tables
