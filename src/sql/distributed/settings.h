#pragma once

#include <cstdint>
#include <duckdb/main/client_context.hpp>
#include <string_view>

// The settings that steer a cluster's queries. See docs/cluster.md.
namespace fulmar::sql::distributed {

enum class Use : uint8_t { kAuto, kOn, kOff };
enum class JoinStrategy : uint8_t { kAuto, kBroadcast, kCopartitioned, kShuffle, kPipelined, kLookup };
enum class Urgency : uint8_t { kAuto, kHigh, kLow };

struct Settings {
  static void Register(duckdb::DBConfig& config);
  static Settings Of(duckdb::ClientContext& context);

  Use distribution = Use::kAuto;
  JoinStrategy join_strategy = JoinStrategy::kAuto;
  Urgency priority = Urgency::kAuto;
  bool hedging = true;
  // Fewer rows than this are not worth another server.
  uint64_t shard_rows = 0;
};

std::string_view NameOf(JoinStrategy strategy);

// Whether the session wants even small queries distributed.
inline bool IsForced(duckdb::ClientContext& context) { return Settings::Of(context).distribution == Use::kOn; }

}  // namespace fulmar::sql::distributed
