#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "sql/database.h"

namespace fulmar::cli {

// The flags of every command that opens a data folder.
struct DatabaseFlags {
  std::string data = "fulmar-data";
  ByteSize memory;
  std::optional<unsigned> threads;

  // `own`, and after it --data, --memory and --threads.
  std::vector<Flag> With(std::vector<Flag> own) {
    own.push_back({"--data", "DIR", &data, "The data folder"});
    own.push_back({"--memory", "SIZE", &memory, "The memory limit, such as 2GB (default: 80% of the machine's)"});
    own.push_back({"--threads", "N", &threads, "Threads that run queries (default: one for each core)"});
    return own;
  }

  sql::DatabaseOptions Options() const {
    return {.data_directory = data, .memory_bytes = memory.bytes, .threads = threads};
  }
};

}  // namespace fulmar::cli
