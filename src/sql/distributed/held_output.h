#pragma once

#include <duckdb/storage/buffer_manager.hpp>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/shared_bytes.h"
#include "sql/distributed/messages.h"

namespace fulmar::sql::distributed {

// What a fragment has put out, as messages of whole chunks. It counts against the server's memory, and spills.
// Thread-safe. It must not outlive `memory`.
class HeldOutput {
 public:
  HeldOutput(duckdb::BufferManager& memory, size_t buckets) : memory_(memory), buckets_(buckets) {}

  void Add(size_t bucket, std::string_view message, uint64_t rows);
  void AddToBloomFilter(const std::vector<uint64_t>& words);

  // Nothing past the last. It can't spill while the result lives.
  std::optional<SharedBytes> Message(size_t bucket, size_t index) const;
  // It carries the rows if they are few.
  FragmentAnswer Answer() const;

 private:
  // In one of the two.
  struct Stored {
    std::string bytes;
    duckdb::shared_ptr<duckdb::BlockHandle> block;
    size_t size = 0;
  };
  struct Messages {
    std::vector<Stored> list;
    Bucket totals;
  };

  duckdb::BufferManager& memory_;
  mutable std::mutex mutex_;
  std::vector<Messages> buckets_;
  std::vector<uint64_t> bloom_filter_;
};

}  // namespace fulmar::sql::distributed
