#include "sql/streams/definition.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace fulmar::sql {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;

template <typename Read>
auto ReadVersioned(const std::string& text, std::string_view what, const Read& read) {
  try {
    const json stored = json::parse(text);
    if (const int version = stored.at("version"); version > kVersion) {
      throw Error(sqlstate::kUnsupported, "the stream's {} has version {}, and this Fulmar reads up to version {}",
                  what, version, kVersion);
    }
    return read(stored);
  } catch (const json::exception&) {
    // The library's message would quote the text, which can hold a password.
    throw Error(sqlstate::kCorruptData, "the stream's {} is damaged", what);
  }
}

}  // namespace

StreamDefinition StreamDefinition::Decode(const std::string& stored) {
  return ReadVersioned(stored, "definition", [](const json& fields) {
    return StreamDefinition{.name = fields.at("name"),
                            .id = fields.at("id"),
                            .revision = fields.at("revision"),
                            .rewinds = fields.at("rewinds"),
                            .is_paused = fields.at("paused"),
                            .options = fields.at("options"),
                            .columns_sql = fields.at("columns"),
                            .table_columns = fields.at("table_columns"),
                            .select_sql = fields.at("select"),
                            .error_schema = fields.at("error_schema"),
                            .error_table = fields.at("error_table"),
                            .session_settings = fields.at("session_settings")};
  });
}

std::string StreamDefinition::Encode() const {
  return json{{"version", kVersion},
              {"name", name},
              {"id", id},
              {"revision", revision},
              {"rewinds", rewinds},
              {"paused", is_paused},
              {"options", options},
              {"columns", columns_sql},
              {"table_columns", table_columns},
              {"select", select_sql},
              {"error_schema", error_schema},
              {"error_table", error_table},
              {"session_settings", session_settings}}
      .dump();
}

StreamProgress StreamProgress::Decode(const std::string& stored, const StreamDefinition& stream) {
  if (stored.empty()) return {};
  return ReadVersioned(stored, "progress", [&](const json& fields) -> StreamProgress {
    if (fields.at("id") != stream.id) return {};
    StreamProgress progress{.messages = fields.at("messages"),
                            .rows = fields.at("rows"),
                            .errors = fields.at("errors"),
                            .tombstones = fields.at("tombstones")};
    if (fields.at("rewinds") == stream.rewinds) progress.position = {fields.at("topic_id"), fields.at("offsets")};
    return progress;
  });
}

std::string StreamProgress::Encode(const StreamDefinition& stream) const {
  return json{{"version", kVersion},
              {"id", stream.id},
              {"rewinds", stream.rewinds},
              {"topic_id", position.topic_id},
              {"offsets", position.offsets},
              {"messages", messages},
              {"rows", rows},
              {"errors", errors},
              {"tombstones", tombstones}}
      .dump();
}

std::map<StreamKey, std::string> StoredStreams(const catalog::Snapshot& snapshot) {
  std::map<StreamKey, std::string> streams;
  for (const auto& table : snapshot.Tables()) {
    const catalog::TableDefinition& definition = table->Definition();
    // They start when it is promoted.
    if (definition.lineage.is_replica) continue;
    for (const auto& [name, stored] : definition.streams) streams.emplace(StreamKey{definition.id, name}, stored);
  }
  return streams;
}

}  // namespace fulmar::sql
