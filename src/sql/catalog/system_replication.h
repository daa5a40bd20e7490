#pragma once

#include "sql/catalog/system_rows.h"

namespace fulmar::sql {

// system.replication
SystemTable ReplicationTable();

}  // namespace fulmar::sql
