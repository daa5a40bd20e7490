#pragma once

#include "table/compaction_policy.h"

namespace fulmar::table {

// Reads a few rows of a stored tablet.
TabletShape MeasureTablet(const catalog::TableSnapshot& table, catalog::TabletPosition tablet);

}  // namespace fulmar::table
