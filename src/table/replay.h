#pragma once

#include <functional>
#include <memory>

#include "catalog/catalog.h"
#include "table/record_log.h"
#include "table/unflushed.h"

namespace fulmar::table {

// Opens the log, and shows `visit` the records that the catalog needs.
using LogOpener = std::function<std::unique_ptr<RecordLog>(const RecordLog::Visit& visit)>;

// Opens the log of a catalog that is being opened, and publishes the snapshot that its records lead to.
std::unique_ptr<RecordLog> ReplayLog(const LogOpener& open, catalog::Catalog& catalog, const catalog::LogReplay& replay,
                                     Unflushed& unflushed);

}  // namespace fulmar::table
