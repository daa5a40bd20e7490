#pragma once

#include <duckdb/main/connection.hpp>
#include <memory>

#include "catalog/snapshot.h"
#include "sql/distributed/messages.h"
#include "sql/session/instance.h"

namespace fulmar::sql::distributed {

// Those that the session has set for itself.
SettingValues SettingValuesOf(duckdb::ClientContext& context);

// A connection with a client's settings, in a transaction that reads the snapshot of that client's query.
class PinnedSession {
 public:
  PinnedSession(const Instance& instance, std::shared_ptr<const catalog::Snapshot> snapshot,
                const SettingValues& settings);

  duckdb::Connection& Connection() { return connection_; }
  duckdb::ClientContext& Context() const { return *connection_.context; }

 private:
  duckdb::Connection connection_;
};

}  // namespace fulmar::sql::distributed
