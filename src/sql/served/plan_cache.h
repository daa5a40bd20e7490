#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "catalog/snapshot.h"
#include "format/text_map.h"

namespace duckdb {
class ClientContext;
}

namespace fulmar::sql {

// What was learnt about a statement, which may be that it can't be served. Immutable, and shared by sessions, so it
// holds neither a snapshot nor anything of one session's.
class CachedPlan {
 public:
  virtual ~CachedPlan() = default;
};

// The plans of one database, less those used longest ago once it is full. Thread-safe.
class PlanCache {
 public:
  // No plan is kept under a longer key.
  static constexpr size_t kMaxKeyBytes = size_t{32} << 10;

  enum class Event : uint8_t {
    kHit,       // A statement was served.
    kMiss,      // One was planned for the cache.
    kDeclined,  // One was found in the cache, and left to DuckDB.
  };

  uint64_t Count(Event event) const;
  size_t Size() const;

 private:
  friend class SessionPlans;

  using Pointer = std::shared_ptr<const CachedPlan>;

  struct Shard {
    using Entries = std::list<std::pair<std::string, Pointer>>;

    mutable std::mutex mutex;
    Entries entries;  // The most recently used first.
    std::unordered_map<std::string_view, Entries::iterator> index;
    size_t weight = 0;
  };

  // Sessions are spread over several, so that they seldom write to one cache line.
  struct alignas(64) Counters {
    std::array<std::atomic<uint64_t>, 3> events{};
  };

  Shard& ShardOf(std::string_view key) { return shards_[std::hash<std::string_view>()(key) % shards_.size()]; }
  Pointer Find(std::string_view key);
  void Insert(std::string key, Pointer plan);

  std::array<Shard, 8> shards_;
  std::array<Counters, 32> counters_;
  std::atomic<size_t> sessions_ = 0;
};

// One session's way into the cache. It adds to each key whatever else decides a statement's meaning: the snapshot's
// definitions, and the session's settings, variables and temporary objects. It remembers the plans that it used last,
// and finds those with no lock. Not thread-safe. Its arguments must outlive it.
class SessionPlans {
 public:
  SessionPlans(PlanCache& cache, duckdb::ClientContext& context);

  duckdb::ClientContext& Context() const { return context_; }

  // Call it whenever settings, variables or temporary objects may have changed. The next use then takes some
  // microseconds longer.
  void Reconsider() { is_scope_known_ = false; }

  // False with SET native = off.
  bool IsEnabled();

  // Null on a miss. The plan is valid until the next call. Snapshots must be committed ones. Those who share the cache
  // must not share keys, and get that for free if they take only statements that start with different words.
  const CachedPlan* Find(std::string_view key, const catalog::Snapshot& snapshot);
  // `snapshot` is the one that the plan was bound against.
  void Insert(std::string_view key, const catalog::Snapshot& snapshot, std::shared_ptr<const CachedPlan> plan);

  void Count(PlanCache::Event event) {
    counters_.events[static_cast<size_t>(event)].fetch_add(1, std::memory_order_relaxed);
  }

 private:
  void UpdateScope();
  void Enter(const catalog::Snapshot& snapshot);
  std::string SharedKey(std::string_view key) const;
  const CachedPlan* Remember(std::string_view key, PlanCache::Pointer plan);

  PlanCache& cache_;
  PlanCache::Counters& counters_;
  duckdb::ClientContext& context_;
  bool is_scope_known_ = false;
  bool is_enabled_ = false;
  std::string scope_;
  uint64_t definitions_version_ = 0;
  format::TextMap<PlanCache::Pointer> recent_;
  size_t recent_weight_ = 0;
};

}  // namespace fulmar::sql
