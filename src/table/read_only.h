#pragma once

#include "base/error.h"
#include "catalog/commit.h"
#include "catalog/snapshot.h"

// What only the replicator may change.
namespace fulmar::table {

inline constexpr SqlState kReadOnly = "25006";

// For a write of rows. Throws kReadOnly for a replica, and another error for an external table.
void RequireWritable(const catalog::TableDefinition& table);
// Throws for a change to the definition or the rows of a replica, table or view, that `before` has.
void RequireWritable(const catalog::Change& change, const catalog::Snapshot& before);

}  // namespace fulmar::table
