#pragma once

#include <duckdb/parser/parsed_data/alter_table_info.hpp>

#include "catalog/table_definition.h"

namespace fulmar::sql {

// Makes in `table` the change that a bound ALTER TABLE asks for. Throws when it can't be made without rewriting
// tablets. Returns false when IF EXISTS or IF NOT EXISTS left nothing to do.
bool AlterTable(duckdb::ClientContext& context, const duckdb::AlterTableInfo& info, catalog::TableDefinition& table);

}  // namespace fulmar::sql
