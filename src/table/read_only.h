#pragma once

#include "base/error.h"
#include "catalog/commit.h"
#include "catalog/snapshot.h"

// What only the replicator may change.
namespace fulmar::table {

inline constexpr SqlState kReadOnly = "25006";

// Throws kReadOnly for a replica.
void RequireWritable(const catalog::TableDefinition& table);
// The same for a change to the definition or the rows of a table or view that `before` has.
void RequireWritable(const catalog::Change& change, const catalog::Snapshot& before);

}  // namespace fulmar::table
