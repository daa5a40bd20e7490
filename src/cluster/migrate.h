#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace fulmar::table {
class Tables;
}

namespace fulmar::cluster {

struct Migrated {
  uint64_t tables = 0;
  uint64_t tablets = 0;
  uint64_t bytes = 0;
};

// Makes a new cluster hold all that an embedded database does, which nothing else may be writing to. That one is
// flushed, and otherwise left as it is. The cluster has all or nothing, and a run that was cut short can be repeated.
Migrated Migrate(table::Tables& tables, const std::filesystem::path& folder, const std::string& catalog_url,
                 const std::string& storage_url);

}  // namespace fulmar::cluster
