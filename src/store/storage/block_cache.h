#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "base/elastic_pool.h"
#include "base/hit_counts.h"
#include "store/storage/remote_store.h"

namespace fulmar::store {

struct BlockCacheLimits {
  uint64_t disk_bytes = uint64_t{10} << 30;
  // Of the files that are open.
  uint64_t memory_bytes = uint64_t{1} << 30;
  size_t handles = 65536;
};

// Fetches only the blocks of remote files that are read, into sparse local files that it maps. When it is full, the
// least recently used files are closed, or for the disk, deleted. Thread-safe.
class BlockCache : public std::enable_shared_from_this<BlockCache> {
 public:
  static constexpr size_t kBlockBytes = size_t{128} << 10;

  struct Counts {
    // Of what the store knows of a file, of blocks on disk, and of columns in memory.
    HitCounts handles;
    HitCounts disk;
    HitCounts memory;
    std::atomic<uint64_t> requests = 0;
    std::atomic<uint64_t> fetched_bytes = 0;
    std::atomic<uint64_t> prefetched_bytes = 0;
    std::atomic<uint64_t> disk_bytes = 0;
    std::atomic<uint64_t> memory_bytes = 0;
  };

  // It empties `folder`.
  BlockCache(std::shared_ptr<RemoteStore> origin, const std::filesystem::path& folder, BlockCacheLimits limits);
  ~BlockCache();

  // The bytes come with a ByteSupply, and keep the cache.
  SharedBytes Open(const std::string& name);
  void Discard(const std::string& name);
  // `close` is asked, on any thread, to let go of a file's bytes. Call this before any other use.
  void OnEviction(Store::EvictionHandler close) { close_ = std::move(close); }

  const BlockCacheLimits& Limits() const { return limits_; }
  const Counts& Count() const { return counts_; }

 private:
  class Copy;
  class Mapping;
  using Handles = std::list<std::pair<std::string, FileStatus>>;

  FileStatus HandleOf(const std::string& name);
  void Forget(const Copy& copy);
  void MakeRoom();

  const std::shared_ptr<RemoteStore> origin_;
  const std::filesystem::path folder_;
  const BlockCacheLimits limits_;
  Store::EvictionHandler close_ = [](const std::string&) {};
  Counts counts_;
  std::atomic<uint64_t> next_file_ = 0;

  std::mutex mutex_;
  // Most recently used first.
  Handles handles_;
  std::unordered_map<std::string, Handles::iterator> handles_by_name_;
  std::unordered_map<std::string, std::shared_ptr<Copy>> copies_;
  std::mutex making_room_;

  // Last, since its tasks use the rest.
  ElasticPool prefetcher_;
};

}  // namespace fulmar::store
