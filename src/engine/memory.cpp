#include "engine/memory.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/huge_pages.h"

namespace fulmar::engine {
namespace {

constexpr size_t kLeastMappedBytes = HugePages::kPageBytes / 2;
constexpr size_t kSmallestChunkBytes = size_t{16} << 10;
constexpr size_t kLargestChunkBytes = 4 * HugePages::kPageBytes;

}  // namespace

Holding::Holding(Holding&& other) noexcept : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}

Holding::~Holding() {
  if (bytes_ > 0) budget_->Return(bytes_);
}

bool Holding::TryResize(size_t bytes) {
  if (bytes < bytes_) budget_->Return(bytes_ - bytes);
  if (bytes > bytes_ && !budget_->TryTake(bytes - bytes_)) return false;
  bytes_ = bytes;
  return true;
}

void Holding::Resize(size_t bytes) {
  if (bytes < bytes_) budget_->Return(bytes_ - bytes);
  if (bytes > bytes_) budget_->Take(bytes - bytes_);
  bytes_ = bytes;
}

void FreeZeroed::operator()(void* memory) const {
  if (bytes < kLeastMappedBytes) return delete[] static_cast<char*>(memory);
  HugePages::OfProcess().Return(memory, bytes);
}

std::unique_ptr<void, FreeZeroed> AllocateZeroed(size_t bytes) {
  return {bytes < kLeastMappedBytes ? new char[bytes]() : HugePages::OfProcess().Take(bytes), FreeZeroed{bytes}};
}

void Arena::Clear() {
  if (chunks_.empty()) return;
  const size_t used = UsedBytes();
  if (chunks_.size() > 1) {
    // One chunk with room for the same again.
    chunks_.clear();
    chunks_.emplace_back(used);
  }
  free_ = chunks_[0].Span();
  bytes_ = free_.size();
}

void Arena::Grow(size_t bytes) {
  const size_t usual = std::clamp(std::bit_floor(bytes_), kSmallestChunkBytes, kLargestChunkBytes);
  free_ = chunks_.emplace_back(std::max(bytes, usual)).Span();
  bytes_ += free_.size();
}

}  // namespace fulmar::engine
