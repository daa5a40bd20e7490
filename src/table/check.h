#pragma once

#include <string>
#include <vector>

#include "base/shared_bytes.h"
#include "table/rewrite.h"

namespace fulmar::table {

class Tables;

struct Problem {
  // As schema.name. Empty when the problem is with no one table.
  std::string table;
  // Relative to the data folder.
  std::string file;
  std::string description;
};

// Reads every file of a database from its store, past any cache, against its checksums and the catalog. It changes
// nothing, and writes go on meanwhile. Only what `pace` throws leaves it.
std::vector<Problem> CheckTables(Tables& tables, const Pace& pace);

// Throws sqlstate::kCorruptData unless the bytes are intact, and are the tablet that the record describes.
void CheckTablet(const SharedBytes& bytes, const catalog::TableDefinition& table, const catalog::TabletRecord& record);

}  // namespace fulmar::table
