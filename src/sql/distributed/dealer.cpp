#include "sql/distributed/dealer.h"

#include <duckdb/common/vector_operations/vector_operations.hpp>

#include "base/first_not_below.h"
#include "format/bloom_filter.h"
#include "format/hash.h"
#include "sql/types.h"

namespace fulmar::sql::distributed {
namespace {

using format::bloom::WordOf;

// Fewer than a tablet's filter sets, since every row of a large table is tested. A few in a hundred pass wrongly.
uint64_t BitsOf(uint64_t hash) {
  return uint64_t{1} << (hash & 63) | uint64_t{1} << (hash >> 6 & 63) | uint64_t{1} << (hash >> 12 & 63);
}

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
    case Routing::Kind::kByKeyRange:
      DealByKeyRange(chunk);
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
  const auto deal = [&](size_t row) { hands_[bucket_of(row, Remixed(hashes[row]))].Add(row); };
  if (routing_.wanted.empty()) {
    std::ranges::for_each(std::views::iota(size_t{0}, size_t{chunk.size()}), deal);
  } else {
    std::ranges::for_each(Wanted({hashes, chunk.size()}), deal);
  }
}

// The words are all loaded first, so that their cache misses overlap.
std::span<const uint32_t> Dealer::Wanted(std::span<const uint64_t> hashes) {
  std::array<uint64_t, STANDARD_VECTOR_SIZE> words;
  const char* const filter = routing_.wanted.data();
  const size_t word_count = routing_.wanted.size() / sizeof(uint64_t);
  for (size_t row = 0; row < hashes.size(); ++row) {
    std::memcpy(&words[row], filter + WordOf(hashes[row], word_count) * sizeof(uint64_t), sizeof(uint64_t));
  }
  size_t count = 0;
  for (uint32_t row = 0; row < hashes.size(); ++row) {
    wanted_[count] = row;
    count += format::bloom::Has(words[row], BitsOf(hashes[row])) ? 1 : 0;
  }
  return {wanted_.data(), count};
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

void Dealer::DealByKeyRange(const duckdb::DataChunk& chunk) {
  duckdb::UnifiedVectorFormat keys;
  chunk.data.back().ToUnifiedFormat(keys);
  const std::vector<int64_t>& ends = routing_.ends;
  for (size_t row = 0, range = 0; row < chunk.size(); ++row) {
    const size_t index = keys.sel->get_index(row);
    const int64_t key =
        keys.validity.RowIsValid(index) ? duckdb::UnifiedVectorFormat::GetData<int64_t>(keys)[index] : INT64_MIN;
    // Keys often come in order.
    const bool is_in_last = (range == 0 || key > ends[range - 1]) && (range == ends.size() || key <= ends[range]);
    if (!is_in_last) range = FirstNotBelow(ends, key);
    hands_[routing_.owners[range].primary].Add(row);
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
    bloom_filter_[WordOf(hash, bloom_filter_.size())] |= BitsOf(hash);
  }
}

}  // namespace fulmar::sql::distributed
