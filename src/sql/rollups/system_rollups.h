#pragma once

#include "sql/catalog/system_rows.h"

namespace fulmar::sql::rollups {

// system.rollups.
SystemTable RollupsTable();

}  // namespace fulmar::sql::rollups
