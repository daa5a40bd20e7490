#pragma once

#include <thread>

#include "sql/database.h"

namespace fulmar::ingest::kafka {

// Runs every stream of a database, following CREATE, ALTER and DROP STREAM, until it is destroyed. A batch that has
// not committed by then is read again at the next start. In a cluster, only the writer runs them.
class StreamService {
 public:
  explicit StreamService(sql::Database& database);

 private:
  std::jthread thread_;
};

}  // namespace fulmar::ingest::kafka
