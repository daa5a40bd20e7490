#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "store/store.h"

namespace fulmar::format {
class TabletReader;
}

namespace fulmar::catalog {

class TabletFile;

// For TabletRecord::fingerprint.
uint32_t Fingerprint(std::string_view tablet);

// A store of tablets, with the most recently used ones kept open. Thread-safe.
class TabletFiles {
 public:
  // An open tablet takes a memory mapping, and Linux allows a process 65,530 by default (vm.max_map_count).
  static constexpr size_t kDefaultOpenTablets = 16384;

  explicit TabletFiles(std::shared_ptr<store::Store> store, size_t most_open = kDefaultOpenTablets);

  store::Store& Store() const { return *store_; }

 private:
  friend class TabletFile;
  using Reader = std::shared_ptr<const format::TabletReader>;
  using Recency = std::list<std::pair<const TabletFile*, Reader>>;

  Reader Find(const TabletFile& file);
  void Remember(const TabletFile& file, Reader reader);
  void Forget(const TabletFile& file);

  const std::shared_ptr<store::Store> store_;
  const size_t most_open_;
  std::mutex mutex_;
  // Most recently used first.
  Recency recency_;
  std::unordered_map<const TabletFile*, Recency::iterator> open_;
};

// One tablet's file, shared by its writer and by every snapshot that has it. When the last of them lets go, the file
// is removed unless it is live. Thread-safe.
class TabletFile {
 public:
  TabletFile(std::shared_ptr<TabletFiles> files, std::string name, uint32_t fingerprint, bool is_live);
  TabletFile(const TabletFile&) = delete;
  TabletFile& operator=(const TabletFile&) = delete;
  ~TabletFile();

  const std::string& Name() const { return name_; }
  // Whether the durable catalog has the tablet, or may have it.
  void SetLive(bool is_live) { is_live_ = is_live; }
  std::shared_ptr<const format::TabletReader> Open() const;

 private:
  const std::shared_ptr<TabletFiles> files_;
  const std::string name_;
  const uint32_t fingerprint_;
  std::atomic<bool> is_live_;
};

}  // namespace fulmar::catalog
