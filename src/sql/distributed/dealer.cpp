#include "sql/distributed/dealer.h"

#include <duckdb/common/vector_operations/vector_operations.hpp>

#include "format/bloom_filter.h"
#include "format/hash.h"
#include "sql/types.h"

namespace fulmar::sql::distributed {
namespace {

namespace bloom = format::bloom;

// DuckDB's hash tables use all parts of a hash, and would be skewed by buckets that were made of some.
uint64_t Remixed(uint64_t hash) { return format::HashInteger(static_cast<int64_t>(hash)); }

}  // namespace

Dealer::Dealer(const Routing& routing)
    : routing_(routing),
      hands_(routing.buckets),
      bloom_filter_(routing.kind == Routing::Kind::kBloomFilter ? routing.size : 0) {
  hashes_.Initialize(duckdb::Allocator::DefaultAllocator(), {duckdb::LogicalType::HASH});
}

const std::vector<Dealer::Hand>& Dealer::Deal(const duckdb::DataChunk& chunk) {
  for (Hand& hand : hands_) hand.count = 0;
  switch (routing_.kind) {
    case Routing::Kind::kTogether:
    case Routing::Kind::kSample:
      for (size_t row = 0; row < chunk.size(); ++row) {
        if (routing_.size == 0 || rows_seen_++ % routing_.size == 0) hands_[0].Add(row);
      }
      break;
    case Routing::Kind::kByHash:
      DealWanted(chunk, [count = hands_.size()](size_t /*row*/, uint64_t hash) { return (hash >> 32) * count >> 32; });
      break;
    case Routing::Kind::kByPartition:
      DealWanted(chunk, [&](size_t row, uint64_t hash) { return OwnerOf(chunk.data.back(), row, hash); });
      break;
    case Routing::Kind::kByRange:
      DealByRange(chunk);
      break;
    case Routing::Kind::kByValues:
      DealByValues(chunk);
      break;
    case Routing::Kind::kBloomFilter:
      AddToBloomFilter(chunk);
      break;
  }
  return hands_;
}

const uint64_t* Dealer::HashKeys(const duckdb::DataChunk& chunk) {
  hashes_.Reset();
  duckdb::Vector& hashes = hashes_.data[0];
  const size_t first = chunk.ColumnCount() - routing_.key_count;
  duckdb::VectorOperations::Hash(chunk.data[first], hashes, chunk.size());
  for (size_t column = first + 1; column < chunk.ColumnCount(); ++column) {
    duckdb::VectorOperations::CombineHash(hashes, chunk.data[column], chunk.size());
  }
  hashes.Flatten();
  return duckdb::FlatVector::GetData<uint64_t>(hashes);
}

template <typename BucketOf>
void Dealer::DealWanted(const duckdb::DataChunk& chunk, const BucketOf& bucket_of) {
  const uint64_t* hashes = HashKeys(chunk);
  for (size_t row = 0, count = chunk.size(); row < count; ++row) {
    if (routing_.wanted.empty() || IsWanted(hashes[row])) hands_[bucket_of(row, Remixed(hashes[row]))].Add(row);
  }
}

bool Dealer::IsWanted(uint64_t hash) const {
  uint64_t word = 0;
  const size_t index = bloom::WordOf(hash, routing_.wanted.size() / sizeof word);
  std::memcpy(&word, routing_.wanted.data() + index * sizeof word, sizeof word);
  return bloom::Has(word, bloom::BitsOf(hash));
}

uint32_t Dealer::OwnerOf(const duckdb::Vector& partitions, size_t row, uint64_t hash) {
  const auto [entry, is_new] = owners_.try_emplace(hash);
  if (is_new) {
    const duckdb::Value value = partitions.GetValue(row);
    const uint64_t key = cluster::PlacementKey(value.IsNull() ? std::nullopt : std::optional(ToKey(value)));
    entry->second = cluster::Placement(routing_.servers).Of(key).primary;
  }
  return entry->second;
}

void Dealer::DealByRange(const duckdb::DataChunk& chunk) {
  duckdb::UnifiedVectorFormat keys;
  chunk.data.back().ToUnifiedFormat(keys);
  for (size_t row = 0; row < chunk.size(); ++row) {
    const duckdb::string_t& key =
        duckdb::UnifiedVectorFormat::GetData<duckdb::string_t>(keys)[keys.sel->get_index(row)];
    const auto after = std::ranges::upper_bound(routing_.boundaries, std::string_view(key.GetData(), key.GetSize()));
    hands_[after - routing_.boundaries.begin()].Add(row);
  }
}

void Dealer::DealByValues(const duckdb::DataChunk& chunk) {
  for (size_t row = 0; row < chunk.size(); ++row) {
    const duckdb::Value value = chunk.data.back().GetValue(row);
    if (value.IsNull()) continue;
    const format::Key key = ToKey(value);
    for (size_t bucket = 0; bucket < hands_.size(); ++bucket) {
      if (routing_.values[bucket].Overlaps(key, key)) hands_[bucket].Add(row);
    }
  }
}

void Dealer::AddToBloomFilter(const duckdb::DataChunk& chunk) {
  for (const uint64_t hash : std::span(HashKeys(chunk), chunk.size())) {
    bloom_filter_[bloom::WordOf(hash, bloom_filter_.size())] |= bloom::BitsOf(hash);
  }
}

}  // namespace fulmar::sql::distributed
