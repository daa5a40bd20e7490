#include "table/replica/reports.h"

#include <algorithm>
#include <ranges>

#include "base/wall_clock.h"
#include "table/replica/plan.h"
#include "table/tables.h"

namespace fulmar::table::replica {
namespace {

constexpr double kLongestSilenceSeconds = 10;

bool HasTable(const catalog::Snapshot& snapshot, std::string_view name) {
  const size_t dot = name.find('.');
  return dot != std::string_view::npos && snapshot.FindTable(name.substr(0, dot), name.substr(dot + 1));
}

}  // namespace

ReplicaRow Reports::Reported::RowOf(TableStatus status) const {
  ReplicaRow row{std::move(status), source, std::nullopt, time_microseconds};
  const int64_t behind_since = row.status.behind_since_microseconds;
  if (SecondsSince(time_microseconds) > kLongestSilenceSeconds) {
    row.status.state = "disconnected";
    row.lag_seconds = SecondsSince(behind_since != 0 ? behind_since : time_microseconds);
  } else if (behind_since != 0 || row.status.state == "current") {
    row.lag_seconds = behind_since != 0 ? SecondsSince(behind_since) : 0;
  }
  return row;
}

void Reports::Add(const Report& report) {
  const std::scoped_lock lock(mutex_);
  Reported& reported = by_source_[report.source_database.empty() ? report.source : report.source_database];
  reported.source = report.source;
  reported.time_microseconds = NowMicroseconds();
  // Each report names all that are not current.
  for (auto& [table, status] : reported.tables) {
    if (status.state != "current") status = {table, "current"};
  }
  for (const TableStatus& status : report.tables) reported.tables[status.table] = status;
  // A replica is listed whether or not it has been named.
  if (report.source_database.empty()) return;
  std::erase_if(reported.tables, [](const auto& entry) { return entry.second.state == "current"; });
}

std::vector<std::string> Reports::End(const std::string& source_database) {
  const std::scoped_lock lock(mutex_);
  const auto reported = by_source_.extract(source_database);
  if (!reported) return {};
  const auto names = reported.mapped().tables | std::views::keys;
  return {names.begin(), names.end()};
}

std::vector<ReplicaRow> Reports::Rows(const Tables& tables, const catalog::Snapshot& snapshot) const {
  std::map<std::string, ReplicaRow> rows;
  const std::scoped_lock lock(mutex_);
  for (const auto& [source, reported] : by_source_) {
    for (const auto& [table, status] : reported.tables) {
      if (status.state != "current" || HasTable(snapshot, table)) rows.emplace(table, reported.RowOf(status));
    }
  }
  for (const catalog::Snapshot::Table& table : snapshot.Tables()) {
    const catalog::TableDefinition& definition = table->Definition();
    const std::string name = Name{definition.schema, definition.name}.Text();
    if (definition.lineage.is_replica) {
      const auto reported = by_source_.find(definition.lineage.source);
      rows.emplace(name, reported == by_source_.end() ? ReplicaRow{{name, "disconnected"}}
                                                      : reported->second.RowOf({name, "current"}));
    } else if (definition.schema == kSetAsideSchema) {
      rows[name] = {{.table = name, .state = "set aside", .error = tables.ReadMark(definition.id, kSetAsideMark)}};
    }
  }
  const auto values = rows | std::views::values;
  return {values.begin(), values.end()};
}

}  // namespace fulmar::table::replica
