#pragma once

#include <duckdb/parser/parsed_expression.hpp>
#include <string>
#include <vector>

#include "catalog/table_definition.h"

// The options of WITH (...) and ALTER TABLE ... SET (...). Each is checked by itself here. CheckDefinition then checks
// them against one another.
namespace fulmar::sql {

using TableOptions = duckdb::case_insensitive_map_t<duckdb::unique_ptr<duckdb::ParsedExpression>>;

void SetOptions(duckdb::ClientContext& context, const TableOptions& options, catalog::TableDefinition& table);
void ResetOption(const std::string& name, catalog::TableDefinition& table);
// Those that don't have their default values.
TableOptions DescribeOptions(const catalog::TableDefinition& table);

// The names of the columns that have Bloom filters.
std::vector<std::string> BloomColumns(const catalog::TableDefinition& table);

}  // namespace fulmar::sql
