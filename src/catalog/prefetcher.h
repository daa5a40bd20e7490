#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "base/elastic_pool.h"
#include "format/summary.h"

namespace fulmar::catalog {

class TabletFile;

// Opens columns of remote tablets in the background, which starts to fetch them. Thread-safe.
class Prefetcher {
 public:
  // It works between these two calls. The second drops what waits, and comes before the catalog is closed.
  void Start(uint64_t bytes_ahead);
  void Stop();

  // The total size of the tablets that one scan may ask for before it reaches them.
  uint64_t BytesAhead() const { return bytes_ahead_; }
  // A failure is left for the reader to meet. It does not keep the file.
  void Fetch(std::weak_ptr<const TabletFile> file, std::vector<format::ColumnId> columns);

 private:
  std::atomic<uint64_t> bytes_ahead_ = 0;
  std::mutex mutex_;
  std::unique_ptr<ElasticPool> pool_;
};

}  // namespace fulmar::catalog
