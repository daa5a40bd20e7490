#pragma once

#include <duckdb/main/client_context.hpp>
#include <duckdb/planner/expression/bound_parameter_data.hpp>
#include <span>
#include <vector>

#include "sql/session/parsed_statement.h"

// Binds statements without running them. The context has an open transaction.
namespace fulmar::sql {

using Arguments = duckdb::identifier_map_t<duckdb::BoundParameterData>;

// Fills in the parameters and the columns of a statement that is an action::Query.
void InferSignature(duckdb::ClientContext& context, std::span<const Type> declared, ParsedStatement& statement);

// The values for the parameters of a statement that is an action::Query.
Arguments MakeArguments(duckdb::ClientContext& context, const ParsedStatement& statement,
                        std::span<const Value> values);

struct BoundColumns {
  duckdb::vector<duckdb::Identifier> names;
  duckdb::vector<duckdb::LogicalType> types;
};

// What a statement that is not a MultiStatement or a pragma returns, which is nothing if it only counts rows.
BoundColumns BindColumns(duckdb::ClientContext& context, const duckdb::SQLStatement& tree, Arguments arguments);

// Whether DuckDB first turns the statement into others, so that only running it shows its columns.
bool IsExpanded(const duckdb::SQLStatement& tree);

}  // namespace fulmar::sql
