#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "catalog/commit.h"
#include "catalog/snapshot.h"
#include "table/log_record.h"

namespace fulmar::table {

// What a replica commits at once: changes of the catalog, and then edits of the log.
struct Mirrored {
  // `snapshot`, which has the changes, with the edits too. It takes their rows. Throws if `rows` does not hold.
  catalog::Snapshot Finish(const catalog::Snapshot& snapshot, catalog::LogSequence sequence);

  std::vector<catalog::Change> changes;
  std::vector<TableEdit> edits;
  // How many live rows each table must then have.
  std::map<catalog::TableId, uint64_t> rows;
};

// An edit that goes with changes of the catalog is logged before them, with this as its only mark. Replay passes over
// it unless its table's kAcceptedMark, which commits with those changes, names the record.
catalog::Mark TentativeMark(catalog::TableId table);
bool IsTentative(const TableEdit& edit);

inline constexpr const char* kAcceptedMark = "local:accepted";

// Names `record`, and those from `first_needed` on that `earlier` named.
catalog::Mark AcceptedMark(catalog::TableId table, std::string_view earlier, catalog::LogSequence first_needed,
                           catalog::LogSequence record);
bool IsAccepted(const std::optional<catalog::Mark>& accepted, catalog::LogSequence record);

}  // namespace fulmar::table
