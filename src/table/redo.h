#pragma once

#include "catalog/table_snapshot.h"
#include "table/log_record.h"

namespace fulmar::table {

// The table after an edit, whose rows it takes. It passes over the edit's marks.
catalog::TableSnapshot Redo(const catalog::TableSnapshot& table, TableEdit& edit);

}  // namespace fulmar::table
