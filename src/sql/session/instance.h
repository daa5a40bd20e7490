#pragma once

#include <duckdb/main/database.hpp>
#include <filesystem>
#include <memory>

#include "base/alarm_clock.h"
#include "sql/session.h"

namespace fulmar::sql {

// What the sessions of one database share. It does not change once the database is open.
struct Instance {
  std::filesystem::path spill_directory;
  bool is_restricted = false;                 // Whether its SQL comes from the network.
  duckdb::identifier_set_t session_settings;  // Those that a session may change for itself.
  duckdb::shared_ptr<duckdb::DuckDB> duckdb;
  AlarmClock alarm_clock;
};

std::unique_ptr<Session> MakeSession(Instance& instance, const SessionOptions& options);

}  // namespace fulmar::sql
