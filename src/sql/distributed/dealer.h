#pragma once

#include <array>
#include <duckdb/common/types/data_chunk.hpp>
#include <span>
#include <unordered_map>
#include <vector>

#include "sql/distributed/messages.h"

namespace fulmar::sql::distributed {

// Finds the buckets of rows, for one thread. It borrows the routing.
class Dealer {
 public:
  struct Hand {
    void Add(size_t row) { rows.set_index(count++, row); }

    duckdb::SelectionVector rows{STANDARD_VECTOR_SIZE};
    size_t count = 0;
  };

  explicit Dealer(const Routing& routing);

  // One for each bucket, valid until the next call.
  const std::vector<Hand>& Deal(const duckdb::DataChunk& chunk);
  // For Routing::Kind::kBloomFilter, that of the keys so far.
  const std::vector<uint64_t>& BloomFilter() const { return bloom_filter_; }

 private:
  const uint64_t* HashKeys(const duckdb::DataChunk& chunk);
  template <typename BucketOf>
  void DealWanted(const duckdb::DataChunk& chunk, const BucketOf& bucket_of);
  std::span<const uint32_t> Wanted(std::span<const uint64_t> hashes);
  uint32_t OwnerOf(const duckdb::Vector& partitions, size_t row, uint64_t hash);
  void DealByRange(const duckdb::DataChunk& chunk);
  void DealByKeyRange(const duckdb::DataChunk& chunk);
  void DealByValues(const duckdb::DataChunk& chunk);
  void AddToBloomFilter(const duckdb::DataChunk& chunk);

  const Routing& routing_;
  std::vector<Hand> hands_;
  duckdb::DataChunk hashes_;
  std::array<uint32_t, STANDARD_VECTOR_SIZE> wanted_{};
  // By the hash of a partition's value, which is an integer and so has a hash of its own.
  std::unordered_map<uint64_t, uint32_t> owners_;
  std::vector<uint64_t> bloom_filter_;
  uint64_t rows_seen_ = 0;
};

}  // namespace fulmar::sql::distributed
