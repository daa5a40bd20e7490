#pragma once

#include "catalog/snapshot.h"
#include "sql/distributed/held_output.h"
#include "sql/distributed/input_reader.h"
#include "sql/session/instance.h"

namespace fulmar::sql::distributed {

// Runs a fragment with the same two engines as any query, on this thread and DuckDB's. Throws an Error.
void RunFragment(const Instance& instance, std::shared_ptr<const catalog::Snapshot> snapshot, Fragment fragment,
                 const Reading& reading, HeldOutput& output);

}  // namespace fulmar::sql::distributed
