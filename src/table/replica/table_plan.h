#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>

#include "catalog/tablet_files.h"
#include "catalog/transaction.h"
#include "table/mirrored.h"
#include "table/replica/messages.h"
#include "table/unflushed.h"

// How a target applies the rows of one table's delta.
namespace fulmar::table::replica {

// The last delta that a table took. It is kept only in memory.
struct Progress {
  // Whether the table is still as that delta left it, which a flush of its own undoes.
  bool Holds(const catalog::TableSnapshot& table) const {
    return stored.lock() == table.Stored() && buffer_start == table.BufferStart();
  }

  uint64_t session = 0;
  uint64_t token = 0;
  uint64_t stamp = 0;
  std::weak_ptr<const catalog::StoredTablets> stored;
  uint64_t buffer_start = 0;
  // From the source's ids to this database's. Shared by successive ones until a tablet comes or goes.
  std::shared_ptr<const std::unordered_map<catalog::TabletId, catalog::TabletId>> tablets;
};

struct TablePlan {
  // Adds the changes and edits that take `table` to the source's state, and returns the new Progress but for its
  // session and `stored`. `earlier` is null for a whole delta.
  Progress Add(const catalog::TableSnapshot& table, const Progress* earlier, const Delta& delta);

  catalog::Transaction& transaction;
  const Unflushed& unflushed;
  // Throws if the target lacks the tablet that has an origin.
  std::function<std::shared_ptr<catalog::TabletFile>(const std::string& origin)> find_file;
  Mirrored& out;
};

}  // namespace fulmar::table::replica
