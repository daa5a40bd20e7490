#pragma once

#include <array>
#include <chrono>
#include <duckdb/main/config.hpp>
#include <string_view>

namespace fulmar::sql {

// Adds the settings of PostgreSQL's that its clients read or set. Each accepts only the values that are honoured.
void RegisterPostgresSettings(duckdb::DBConfig& config);

// Those whose every change PostgreSQL tells its client.
inline constexpr std::array kReportedSettings = {"application_name",
                                                 "client_encoding",
                                                 "DateStyle",
                                                 "default_transaction_read_only",
                                                 "in_hot_standby",
                                                 "integer_datetimes",
                                                 "IntervalStyle",
                                                 "is_superuser",
                                                 "search_path",
                                                 "server_encoding",
                                                 "server_version",
                                                 "session_authorization",
                                                 "standard_conforming_strings",
                                                 "TimeZone"};

// Reads a duration such as "5s" or "1.5 min". A bare number is in milliseconds.
std::chrono::milliseconds ParseDuration(std::string_view name, std::string_view text);

// Reads "on", "off" and their synonyms.
bool ParseSwitch(std::string_view name, std::string_view text);

}  // namespace fulmar::sql
