#pragma once

#include "sql/catalog/system_rows.h"

namespace fulmar::sql {

// system.commits
SystemTable CommitsTable();

}  // namespace fulmar::sql
