#pragma once

#include <map>
#include <memory>
#include <vector>

#include "catalog/catalog.h"
#include "catalog/row_set.h"
#include "catalog/table_snapshot.h"
#include "catalog/tablet_files.h"
#include "table/replica/messages.h"

// How a source finds what a target lacks of one table.
namespace fulmar::table::replica {

// What a target has of a table. It keeps no file and no row. Immutable once it has been shared.
struct Base {
  Base() = default;
  Base(const catalog::TableSnapshot& table, uint64_t own_token, const Base& earlier);

  // Zero for a target that has nothing.
  uint64_t token = 0;
  std::weak_ptr<const catalog::StoredTablets> stored;
  // Ascending.
  std::shared_ptr<const std::vector<catalog::TabletId>> tablets = std::make_shared<std::vector<catalog::TabletId>>();
  // Under catalog::kBuffer, rows are counted from `buffer_start`.
  std::map<catalog::TabletId, catalog::RowSet> dead;
  uint64_t buffer_start = 0;
  uint64_t buffer_end = 0;
};

// Fills in the tablets and the edit of `delta`, and adds the files that it names to `files`. `now` is the Base of
// `table`. The cost follows the size of the difference and the number of tablets.
void Compare(const Base& old, const Base& now, const catalog::TableSnapshot& table, std::vector<catalog::Mark> marks,
             const catalog::Catalog& catalog, Delta& delta, std::vector<std::shared_ptr<catalog::TabletFile>>& files);

}  // namespace fulmar::table::replica
