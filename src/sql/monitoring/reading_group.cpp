#include "sql/monitoring/reading_group.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "sql/errors.h"

namespace fulmar::sql {
namespace {

constexpr size_t kLeastCapacity = 4;

}  // namespace

void ReadingGroup::Add(Reading reading, duckdb::Allocator& allocator) {
  Reserve(count_ + 1, allocator);
  ++count_;
  Readings().back() = reading;
}

void ReadingGroup::Tally(Reading reading, duckdb::Allocator& allocator) {
  if (count_ == Capacity()) Reserve(2 * Tallies().size(), allocator);
  Add(reading, allocator);
}

std::span<const Reading> ReadingGroup::Tallies() {
  const std::span<Reading> readings = Readings();
  std::ranges::sort(readings, {}, &Reading::place);
  count_ = 0;
  for (const Reading reading : readings) {
    if (count_ > 0 && readings[count_ - 1].place == reading.place) {
      readings[count_ - 1].value += reading.value;
    } else {
      readings[count_++] = reading;
    }
  }
  return Readings();
}

void ReadingGroup::Merge(const ReadingGroup& other, duckdb::Allocator& allocator) {
  for (const Reading reading : other.Readings()) Add(reading, allocator);
  if (other.quantile_) SetQuantile(*other.quantile_);
}

void ReadingGroup::SetQuantile(double quantile) {
  const bool is_share = quantile >= 0 && quantile <= 1;
  if (!is_share || quantile != quantile_.value_or(quantile)) {
    ThrowForDuckDb(Error(sqlstate::kBadParameter,
                         "a quantile must be from 0 to 1, and the same for all rows of a group; {} is not", quantile));
  }
  quantile_ = quantile;
}

void ReadingGroup::Reserve(size_t count, duckdb::Allocator& allocator) {
  if (count <= Capacity()) return;
  duckdb::AllocatedData larger = allocator.Allocate(std::max(std::bit_ceil(count), kLeastCapacity) * sizeof(Reading));
  std::ranges::copy(Readings(), reinterpret_cast<Reading*>(larger.get()));
  memory_ = std::move(larger);
}

}  // namespace fulmar::sql
