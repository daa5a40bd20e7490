#pragma once

#include <optional>
#include <string>

#include "table/replica/messages.h"
#include "table/replica/objects.h"

namespace fulmar::table::replica {

// Says, for people, what a replica has that its source never had, if it may have anything. `delta` is a whole one for
// the same table, and `database` is the id of the replica's own.
std::optional<std::string> FindDivergence(const Tables& tables, const std::string& database,
                                          const catalog::Snapshot& snapshot, const Object& table, const Delta& delta);

}  // namespace fulmar::table::replica
