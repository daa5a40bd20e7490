// The part of router.h that holds for every execution. The rest is in choice.cpp.

#include "sql/virtual_tables/router.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "sql/catalog/columns.h"
#include "sql/rules/table_rules.h"
#include "sql/served/columns.h"
#include "sql/virtual_tables/source_rows.h"
#include "sql/virtual_tables/time_use.h"

namespace fulmar::sql::virtual_tables {
namespace {

constexpr size_t kMostNeeds = std::numeric_limits<Bits>::digits;

std::string TooCoarse(const Definition& definition, const Member& member) {
  return fmt::format("has {} only to {}", definition.columns[definition.time_column.value()].Describe(),
                     duckdb::Interval::ToString(member.grain));
}

}  // namespace

void Route::AppendKey(std::string& key) const {
  const auto add = [&](uint64_t number) {
    const auto bytes = std::bit_cast<std::array<char, sizeof(number)>>(number);
    key.append(bytes.data(), bytes.size());
  };
  for (const Arm& arm : arms) {
    key.append({static_cast<char>(arm.source), static_cast<char>(arm.moments.accepts_null)});
    add(arm.needs);
    add(arm.moments.ranges.size());
    for (const format::KeyRange& range : arm.moments.ranges) {
      add(std::get<int64_t>(range.low));
      add(range.high ? std::get<int64_t>(*range.high) : kBeforeAllTime);
    }
  }
  key += '\xFF';
}

Router::Router(duckdb::DatabaseInstance& database, const catalog::Snapshot& snapshot, Demand demand)
    : demand_(std::move(demand)), definition_(*demand_.definition) {
  for (const Member& member : definition_.sources) {
    if (member.is_realtime) realtime_ |= Bit(sources_.size());
    sources_.push_back(MakeSource(database, member, *definition_.TableOf(member, snapshot)));
  }
  if (!demand_.needs_detail.empty()) {
    AddNeed(demand_.metrics);
  } else {
    for (const size_t metric : demand_.metrics) AddNeed({metric});
    if (demand_.lists_dimensions) AddNeed({});
  }
  if (needs_.size() > kMostNeeds) {
    throw Error(sqlstate::kLimitExceeded, "a query can stitch at most {} sets of metrics", kMostNeeds);
  }
}

Router::Source Router::MakeSource(duckdb::DatabaseInstance& database, const Member& member,
                                  const catalog::TableSnapshot& table) const {
  const catalog::TableDefinition& stored = table.Definition();
  const JoinPath path(definition_, member, demand_.dimensions);
  Source source{.table = stored.id, .objection = ObjectionTo(member, path), .joins = path.joins.size()};
  for (const Test& test : demand_.tests) {
    auto& tested = source.tested.emplace_back();
    const catalog::ColumnDefinition* column = member.PlainColumn(test.column, stored);
    if (column == nullptr || test.column == definition_.time_column) continue;
    const duckdb::LogicalType type = RestoreColumn(*column).Type();
    if (type == test.type || (served::IsPlainInteger(type) && served::IsPlainInteger(test.type))) tested = column->id;
  }
  if (!definition_.time_column) return source;
  const catalog::ColumnDefinition& time = TimeColumnOf(definition_, member, stored);
  source.coverage = Coverage::Of(database, table, time, definition_.period);
  if (!stored.rules.contains("ttl")) return source;
  const TableRules rules = BindRules(database, stored);
  if (rules.time_column == stored.PositionOf(time.id)) source.ttl = rules.ttl;
  return source;
}

std::string Router::ObjectionTo(const Member& member, const JoinPath& path) const {
  if (path.missing) return "lacks " + definition_.columns[*path.missing].Describe();
  if (!demand_.needs_detail.empty() && !member.is_detail) {
    return "is not a detail table, and the query " + demand_.needs_detail;
  }
  if (!definition_.time_column) return "";
  std::vector<duckdb::interval_t> resolutions = demand_.resolutions;
  const bool is_date = definition_.columns[*definition_.time_column].type.id() == duckdb::LogicalTypeId::DATE;
  for (const size_t join : path.joins) {
    if (std::ranges::count(definition_.joins[join].key_dimensions, *definition_.time_column) == 0) continue;
    resolutions.push_back(is_date ? kOneDay : duckdb::interval_t{});
  }
  const auto has = [&](duckdb::interval_t resolution) { return IsFineEnough(member.grain, resolution); };
  return std::ranges::all_of(resolutions, has) ? "" : TooCoarse(definition_, member);
}

void Router::AddNeed(const std::vector<size_t>& metrics) {
  Need need{.metrics = metrics};
  for (size_t source = 0; source < sources_.size(); ++source) {
    const auto has = [&](size_t metric) { return definition_.sources[source].Has(metric); };
    if (std::ranges::all_of(metrics, has) || !demand_.needs_detail.empty()) need.witnesses |= Bit(source);
    if (Objection(source, need, 0).empty()) need.providers |= Bit(source);
  }
  // A batch table that has no row in a period may have had nothing to count. Real-time rows that no table has the
  // metric for are known to be uncounted.
  if ((need.witnesses & realtime_) == 0) need.witnesses |= realtime_;
  if (need.providers == 0) Refuse(need, ~Bits{0}, 0, "");
  const auto same = std::ranges::find_if(needs_, [&](const Need& other) {
    return other.providers == need.providers && other.witnesses == need.witnesses;
  });
  if (same == needs_.end()) return needs_.push_back(std::move(need));
  std::ranges::copy(metrics, std::back_inserter(same->metrics));
}

std::string Router::Objection(size_t source, const Need& need, Bits too_coarse) const {
  const Member& member = definition_.sources[source];
  const auto lacked = std::ranges::find_if(need.metrics, [&](size_t metric) { return !member.Has(metric); });
  if (lacked != need.metrics.end()) return "lacks " + definition_.columns[*lacked].Describe();
  if (!sources_[source].objection.empty() || (too_coarse & Bit(source)) == 0) return sources_[source].objection;
  return TooCoarse(definition_, member);
}

void Router::Refuse(const Need& need, Bits sources, Bits too_coarse, const std::string& when) const {
  std::vector<std::string> reasons;
  for (size_t source = 0; source < sources_.size(); ++source) {
    if ((sources & Bit(source)) == 0) continue;
    reasons.push_back(fmt::format("{} {}", definition_.sources[source].name, Objection(source, need, too_coarse)));
  }
  throw Error(sqlstate::kUnsupported, "no table of virtual table \"{}\" can answer the query{}{}: {}", definition_.name,
              when.empty() ? "" : " ", when, fmt::join(reasons, "; "));
}

}  // namespace fulmar::sql::virtual_tables
