#pragma once

#include <span>

#include "catalog/commit.h"
#include "catalog/snapshot.h"

namespace fulmar::catalog {

// Throws sqlstate::kConflict when `changes`, which were made to `base`, are unsafe after the commits that led from
// it to `latest`. Clashes of names are not its concern: they show when the changes are applied.
void CheckConflicts(std::span<const Change> changes, const Snapshot& base, const Snapshot& latest);

// Throws sqlstate::kConflict unless the table, which is null once dropped, still takes rows made for a definition.
void CheckAcceptsRows(const TableDefinition& written_for, const TableSnapshot* latest);

}  // namespace fulmar::catalog
