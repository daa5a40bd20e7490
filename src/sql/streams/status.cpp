#include "sql/streams/status.h"

#include <algorithm>
#include <array>
#include <duckdb/storage/object_cache.hpp>

#include "sql/session/instance.h"
#include "sql/streams/reports.h"
#include "table/tables.h"

namespace fulmar::sql {
namespace {

// A table function reaches the database only through DuckDB's instance.
struct BoardHolder final : duckdb::ObjectCacheEntry {
  static std::string ObjectType() { return "fulmar_streams"; }
  std::string GetObjectType() override { return ObjectType(); }
  // With no size, it is never evicted.
  duckdb::optional_idx GetEstimatedCacheMemory() const override { return {}; }

  StatusBoard board;
};

StatusBoard& BoardOf(duckdb::DatabaseInstance& instance) {
  return instance.GetObjectCache().GetOrCreate<BoardHolder>(BoardHolder::ObjectType())->board;
}

}  // namespace

StatusBoard& StatusBoard::Of(Database& database) { return BoardOf(*database.Internals().duckdb->instance); }

void StatusBoard::Post(const StreamKey& stream, StreamStatus status) {
  const std::scoped_lock lock(mutex_);
  statuses_[stream] = std::move(status);
}

void StatusBoard::Remove(const StreamKey& stream) {
  const std::scoped_lock lock(mutex_);
  statuses_.erase(stream);
}

StreamStatus StatusBoard::Read(const StreamKey& stream) const {
  const std::scoped_lock lock(mutex_);
  const auto found = statuses_.find(stream);
  return found == statuses_.end() ? StreamStatus() : found->second;
}

std::string_view StreamReport::State() const {
  constexpr std::array kNames = {"stopped", "starting", "running", "retrying"};
  return definition.is_paused ? "paused" : kNames.at(static_cast<size_t>(status.state));
}

std::optional<int64_t> StreamReport::Lag() const {
  const Offsets& offsets = progress.position.offsets;
  if (status.ends.empty() || offsets.empty()) return std::nullopt;
  int64_t lag = 0;
  for (const auto& [partition, end] : status.ends) {
    const auto next = offsets.find(partition);
    lag += std::max<int64_t>(0, end - (next == offsets.end() ? 0 : next->second));
  }
  return lag;
}

std::vector<StreamReport> ReportStreams(duckdb::DatabaseInstance& instance, const table::Tables& tables,
                                        const catalog::Snapshot& snapshot) {
  std::vector<StreamReport> reports;
  for (const auto& [key, stored] : StoredStreams(snapshot)) {
    const auto table = snapshot.FindTable(key.table);
    StreamReport report{.schema = table->Definition().schema,
                        .table = table->Definition().name,
                        .definition = {.name = key.name},
                        .status = BoardOf(instance).Read(key)};
    try {
      report.definition = StreamDefinition::Decode(stored);
      report.progress = StreamProgress::Decode(tables.ReadMark(key.table, key.ProgressMark()), report.definition);
    } catch (const Error& error) {
      report.status.last_error = error.what();
      report.status.last_error_at = std::chrono::system_clock::now();
    }
    reports.push_back(std::move(report));
  }
  return reports;
}

std::vector<StreamReport> ReportStreams(Database& database) {
  return ReportStreams(*database.Internals().duckdb->instance, database.Tables(), *database.Tables().Latest());
}

}  // namespace fulmar::sql
