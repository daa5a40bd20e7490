#pragma once

#include "catalog/table_snapshot.h"

namespace fulmar::catalog {

// Throws if a live row holds NULL in a column that the table declares NOT NULL, and `before` did not.
void CheckNewlyRequiredColumns(const TableDefinition& before, const TableSnapshot& table);

}  // namespace fulmar::catalog
