#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/hit_counts.h"
#include "catalog/prefetcher.h"
#include "catalog/tablet_record.h"
#include "store/store.h"

namespace fulmar::format {
class KeySearch;
class TabletReader;
}  // namespace fulmar::format

namespace fulmar::catalog {

class TabletFile;
struct TableDefinition;

// For TabletRecord::fingerprint.
uint32_t Fingerprint(std::string_view tablet);

// A store of tablets, with the most recently used ones kept open. Thread-safe.
class TabletFiles {
 public:
  // An open tablet takes a memory mapping, and Linux allows a process 65,530 by default (vm.max_map_count).
  static constexpr size_t kDefaultOpenTablets = 16384;

  explicit TabletFiles(std::shared_ptr<store::Store> store, size_t most_open = kDefaultOpenTablets);

  store::Store& Store() const { return *store_; }
  Prefetcher& Prefetching() { return prefetcher_; }
  // How much memory resident tablets may take. None until this is called.
  void AllowResidentBytes(size_t bytes) { resident_room_ += static_cast<int64_t>(bytes); }
  const HitCounts& OpenHits() const { return open_hits_; }
  // The earliest commit in the name of a tablet that is still held but is not live.
  std::optional<uint64_t> OldestLooseFile() const;

 private:
  friend class TabletFile;
  using Reader = std::shared_ptr<const format::TabletReader>;
  using Recency = std::list<std::pair<const TabletFile*, Reader>>;

  Reader Find(const TabletFile& file);
  // Returns the one that another thread has opened meanwhile, if any.
  Reader Remember(const TabletFile& file, Reader reader);
  void Forget(const TabletFile& file);
  void ForgetEvicted(const std::string& name);
  void SetLoose(const TabletFile& file, bool is_loose);

  const std::shared_ptr<store::Store> store_;
  const size_t most_open_;
  std::atomic<int64_t> resident_room_ = 0;
  HitCounts open_hits_;
  Prefetcher prefetcher_;
  mutable std::mutex mutex_;
  std::set<std::pair<uint64_t, const TabletFile*>> loose_;
  // Most recently used first.
  Recency recency_;
  std::unordered_map<const TabletFile*, Recency::iterator> open_;
};

// One tablet's file, shared by its writer and by every snapshot that has it. When the last of them lets go, the file
// is removed unless it is live. Thread-safe.
class TabletFile {
 public:
  TabletFile(std::shared_ptr<TabletFiles> files, std::string name, uint32_t fingerprint, bool is_live);
  // For an external table. It is never removed, and Open throws.
  TabletFile(std::string url, ExternalFile external);
  TabletFile(const TabletFile&) = delete;
  TabletFile& operator=(const TabletFile&) = delete;
  ~TabletFile();

  const std::string& Name() const { return name_; }
  // Null for the database's own.
  const ExternalFile* External() const { return external_.get(); }
  // Says that one more table of the durable catalog has the tablet or may have it, or one fewer. A table that was set
  // aside shares files with the replica that took its place.
  void SetLive(bool is_live);
  std::shared_ptr<const format::TabletReader> Open() const;
  Prefetcher& Prefetching() const { return files_->Prefetching(); }
  // For a tablet of a table with a primary key. From the first call on, the file stays open.
  const format::KeySearch& Keys(const TableDefinition& table) const {
    const format::KeySearch* keys = published_keys_.load(std::memory_order_acquire);
    return keys != nullptr ? *keys : OpenKeys(table);
  }

  // Does now what the first readers would wait for: opens its keys and, for a resident table, copies the tablet into
  // memory, checks it and opens its columns. False when there is no room for that copy.
  bool Prepare(const TableDefinition& table) const;
  void EndResidence() const { resident_ = nullptr; }
  bool IsResident() const { return resident_.load() != nullptr; }

 private:
  std::shared_ptr<const format::TabletReader> Checked(const SharedBytes& bytes) const;
  bool CopyToMemory(const TableDefinition& table) const;
  const format::KeySearch& OpenKeys(const TableDefinition& table) const;

  const std::shared_ptr<TabletFiles> files_;
  const std::string name_;
  const uint32_t fingerprint_ = 0;
  const std::unique_ptr<const ExternalFile> external_;
  std::atomic<int> holders_;
  mutable std::mutex loading_mutex_;
  mutable std::atomic<std::shared_ptr<const format::TabletReader>> resident_;
  mutable std::unique_ptr<const format::KeySearch> keys_;
  mutable std::atomic<const format::KeySearch*> published_keys_ = nullptr;
};

}  // namespace fulmar::catalog
