#pragma once

#include <duckdb/parser/parsed_data/create_table_info.hpp>

#include "catalog/table_definition.h"

namespace fulmar::sql {

// The definition, still without an id, that a bound CREATE TABLE asks for. Throws unless all of it can be honoured.
catalog::TableDefinition DefineTable(duckdb::ClientContext& context, const std::string& schema,
                                     const duckdb::CreateTableInfo& info);

// The reverse, for the PARTITIONED BY, SORTED BY and WITH clauses.
void DescribeLayout(const catalog::TableDefinition& table, duckdb::CreateTableInfo& info);

// The names of the columns that have Bloom filters.
std::vector<std::string> BloomColumns(const catalog::TableDefinition& table);

}  // namespace fulmar::sql
