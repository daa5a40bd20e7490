#pragma once

#include <duckdb/main/database.hpp>
#include <filesystem>
#include <memory>

#include "base/alarm_clock.h"
#include "sql/session.h"

namespace fulmar::cluster {
class Node;
}

namespace fulmar::table {
class Tables;
}

namespace fulmar::sql {

class PlanCache;
struct Traffic;

// What the sessions of one database share. It does not change once the database is open.
struct Instance {
  std::filesystem::path spill_directory;
  bool is_restricted = false;                 // Whether its SQL comes from the network.
  duckdb::identifier_set_t session_settings;  // Those that a session may change for itself.
  std::shared_ptr<cluster::Node> node;        // Null outside a cluster.
  std::shared_ptr<table::Tables> tables;
  duckdb::shared_ptr<duckdb::DuckDB> duckdb;
  AlarmClock alarm_clock;
  std::shared_ptr<Traffic> traffic;
  std::shared_ptr<PlanCache> plans;
};

std::unique_ptr<Session> MakeSession(Instance& instance, const SessionOptions& options);

}  // namespace fulmar::sql
