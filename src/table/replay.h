#pragma once

#include <filesystem>
#include <memory>

#include "catalog/catalog.h"
#include "table/unflushed.h"
#include "table/write_log.h"

namespace fulmar::table {

// Opens the log of a catalog that is being opened, and publishes the snapshot that its records lead to.
std::unique_ptr<WriteLog> ReplayLog(const std::filesystem::path& folder, catalog::Catalog& catalog,
                                    const catalog::LogReplay& replay, Unflushed& unflushed);

}  // namespace fulmar::table
