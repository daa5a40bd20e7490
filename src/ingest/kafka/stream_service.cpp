#include "ingest/kafka/stream_service.h"

#include <map>
#include <optional>
#include <vector>

#include "base/log.h"
#include "base/pause.h"
#include "ingest/kafka/consumer.h"
#include "table/tables.h"

namespace fulmar::ingest::kafka {
namespace {

using Consumers = std::map<sql::StreamKey, Consumer>;

constexpr std::chrono::milliseconds kLookInterval{100};

void Follow(sql::Database& database, const std::map<sql::StreamKey, std::string>& streams, Consumers& consumers) {
  std::vector<sql::StreamKey> outdated;
  for (auto& [key, consumer] : consumers) {
    if (streams.contains(key) && streams.at(key) == consumer.StoredDefinition()) continue;
    consumer.RequestStop();
    outdated.push_back(key);
  }
  for (const sql::StreamKey& key : outdated) consumers.erase(key);
  for (const auto& [key, stored] : streams) consumers.try_emplace(key, database, key, stored);
}

void Supervise(sql::Database& database, const std::stop_token& stop) {
  Consumers consumers;
  std::optional<uint64_t> followed_version;
  for (bool goes_on = true; goes_on; goes_on = Pause(kLookInterval, stop)) {
    if (!database.Tables().IsWriter()) {
      Follow(database, {}, consumers);
      followed_version.reset();
      continue;
    }
    const auto snapshot = database.Tables().Latest();
    if (snapshot->DefinitionsVersion() == followed_version) continue;
    try {
      Follow(database, sql::StoredStreams(*snapshot), consumers);
      followed_version = snapshot->DefinitionsVersion();
    } catch (const std::exception& error) {
      Log(LogLevel::kError, "can't start a stream: {}", error.what());
    }
  }
  Follow(database, {}, consumers);
}

}  // namespace

StreamService::StreamService(sql::Database& database)
    : thread_([&database](const std::stop_token& stop) { Supervise(database, stop); }) {}

}  // namespace fulmar::ingest::kafka
