#include "sql/served/plan_cache.h"

#include <fmt/format.h>

#include "sql/served/session_scope.h"

namespace fulmar::sql {
namespace {

// A plan's memory grows with the length of its statement, so limits are in bytes of key, with some added for each plan.
constexpr size_t kWeightOfPlan = 256;
constexpr size_t kMaxShardWeight = size_t{256} << 10;
constexpr size_t kMaxSessionWeight = size_t{64} << 10;

size_t Weight(std::string_view key) { return key.size() + kWeightOfPlan; }

}  // namespace

uint64_t PlanCache::Count(Event event) const {
  uint64_t total = 0;
  for (const Counters& counters : counters_) total += counters.events[static_cast<size_t>(event)];
  return total;
}

size_t PlanCache::Size() const {
  size_t total = 0;
  for (const Shard& shard : shards_) {
    const std::scoped_lock lock(shard.mutex);
    total += shard.entries.size();
  }
  return total;
}

PlanCache::Pointer PlanCache::Find(std::string_view key) {
  Shard& shard = ShardOf(key);
  const std::scoped_lock lock(shard.mutex);
  const auto found = shard.index.find(key);
  if (found == shard.index.end()) return nullptr;
  shard.entries.splice(shard.entries.begin(), shard.entries, found->second);
  return found->second->second;
}

void PlanCache::Insert(std::string key, Pointer plan) {
  Shard& shard = ShardOf(key);
  const std::scoped_lock lock(shard.mutex);
  if (const auto found = shard.index.find(key); found != shard.index.end()) {
    found->second->second = std::move(plan);
    return;
  }
  shard.weight += Weight(key);
  shard.entries.emplace_front(std::move(key), std::move(plan));
  shard.index.emplace(shard.entries.front().first, shard.entries.begin());
  while (shard.weight > kMaxShardWeight) {
    shard.weight -= Weight(shard.entries.back().first);
    shard.index.erase(shard.entries.back().first);
    shard.entries.pop_back();
  }
}

SessionPlans::SessionPlans(PlanCache& cache, duckdb::ClientContext& context)
    : cache_(cache), counters_(cache.counters_[cache.sessions_++ % cache.counters_.size()]), context_(context) {}

bool SessionPlans::IsEnabled() {
  if (!is_scope_known_) UpdateScope();
  return is_enabled_;
}

const CachedPlan* SessionPlans::Find(std::string_view key, const catalog::Snapshot& snapshot) {
  Enter(snapshot);
  if (const auto found = recent_.find(key); found != recent_.end()) return found->second.get();
  PlanCache::Pointer plan = cache_.Find(SharedKey(key));
  return plan ? Remember(key, std::move(plan)) : nullptr;
}

void SessionPlans::Insert(std::string_view key, const catalog::Snapshot& snapshot,
                          std::shared_ptr<const CachedPlan> plan) {
  if (key.size() > PlanCache::kMaxKeyBytes) return;
  Enter(snapshot);
  cache_.Insert(SharedKey(key), plan);
  Remember(key, std::move(plan));
}

void SessionPlans::UpdateScope() {
  std::optional<std::string> scope = DescribeScope(context_);
  is_scope_known_ = true;
  is_enabled_ = scope.has_value();
  if (!scope || *scope == scope_) return;
  scope_ = std::move(*scope);
  recent_.clear();
  recent_weight_ = 0;
}

void SessionPlans::Enter(const catalog::Snapshot& snapshot) {
  if (!is_scope_known_) UpdateScope();
  if (snapshot.DefinitionsVersion() == definitions_version_) return;
  definitions_version_ = snapshot.DefinitionsVersion();
  recent_.clear();
  recent_weight_ = 0;
}

std::string SessionPlans::SharedKey(std::string_view key) const {
  return fmt::format("{} {} {}{}", definitions_version_, scope_.size(), scope_, key);
}

const CachedPlan* SessionPlans::Remember(std::string_view key, PlanCache::Pointer plan) {
  recent_weight_ += Weight(key);
  if (recent_weight_ > kMaxSessionWeight) {
    recent_.clear();
    recent_weight_ = Weight(key);
  }
  return recent_.insert_or_assign(std::string(key), std::move(plan)).first->second.get();
}

}  // namespace fulmar::sql
