#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "sql/session.h"

namespace fulmar::sql {

struct DatabaseOptions {
  std::filesystem::path data_directory;  // Created if it is missing.
  std::optional<uint64_t> memory_bytes;  // By default 80% of the machine's.
  std::optional<unsigned> threads;       // By default one for each core.

  // Set for a database that takes SQL from the network. Statements then reach no file outside these folders, none
  // in the data folder, and no setting that outlives their session. Unset, they have the process's own file access.
  std::optional<std::vector<std::filesystem::path>> allowed_directories;
};

struct Instance;

// An open data folder. Any thread may call it, and it outlives its sessions.
class Database {
 public:
  // Throws if another process has the folder open.
  explicit Database(const DatabaseOptions& options);
  ~Database();

  std::unique_ptr<Session> Connect(const SessionOptions& options = {});

  // A folder inside the data folder for scratch files. It is emptied each time that the database opens.
  const std::filesystem::path& SpillDirectory() const;

 private:
  friend class LoadFunctions;

  std::unique_ptr<Instance> instance_;
};

}  // namespace fulmar::sql
