#pragma once

#include "sql/catalog/system_rows.h"

namespace fulmar::sql::distributed {

// system.nodes: the members of the cluster, as its catalog lists them now. It is empty outside a cluster.
SystemTable NodesTable();

}  // namespace fulmar::sql::distributed
