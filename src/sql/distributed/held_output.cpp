#include "sql/distributed/held_output.h"

namespace fulmar::sql::distributed {
namespace {

constexpr size_t kMostCarriedBytes = size_t{128} << 10;

}  // namespace

void HeldOutput::Add(size_t bucket, std::string_view message, uint64_t rows) {
  Stored stored{.size = message.size()};
  if (message.size() <= kMostCarriedBytes) {
    stored.bytes = message;
  } else {
    duckdb::BufferHandle buffer = memory_.Allocate(duckdb::MemoryTag::EXTENSION, message.size(), /*can_destroy=*/false);
    std::memcpy(buffer.GetDataMutable(), message.data(), message.size());
    stored.block = buffer.GetBlockHandle();
  }
  const std::scoped_lock lock(mutex_);
  Messages& messages = buckets_[bucket];
  messages.list.push_back(std::move(stored));
  messages.totals.rows += rows;
  messages.totals.bytes += message.size();
}

void HeldOutput::AddToBloomFilter(const std::vector<uint64_t>& words) {
  const std::scoped_lock lock(mutex_);
  bloom_filter_.resize(words.size());
  std::ranges::transform(words, bloom_filter_, bloom_filter_.begin(), std::bit_or());
}

std::optional<SharedBytes> HeldOutput::Message(size_t bucket, size_t index) const {
  std::unique_lock lock(mutex_);
  const std::vector<Stored>& list = buckets_.at(bucket).list;
  if (index >= list.size()) return std::nullopt;
  Stored stored = list[index];
  lock.unlock();
  if (!stored.block) return SharedBytes::Own(std::move(stored.bytes));
  const auto pinned = std::make_shared<const duckdb::BufferHandle>(memory_.Pin(stored.block));
  return SharedBytes{{duckdb::const_char_ptr_cast(pinned->Ptr()), stored.size}, pinned};
}

FragmentAnswer HeldOutput::Answer() const {
  const std::scoped_lock lock(mutex_);
  uint64_t bytes = 0;
  for (const Messages& messages : buckets_) bytes += messages.totals.bytes;
  FragmentAnswer answer{.is_held = bytes > kMostCarriedBytes};
  for (const Messages& messages : buckets_) {
    Bucket& bucket = answer.buckets.emplace_back(messages.totals);
    if (answer.is_held) continue;
    for (const Stored& stored : messages.list) bucket.carried += stored.bytes;
  }
  answer.bloom_filter.assign(duckdb::const_char_ptr_cast(bloom_filter_.data()),
                             bloom_filter_.size() * sizeof(uint64_t));
  return answer;
}

}  // namespace fulmar::sql::distributed
