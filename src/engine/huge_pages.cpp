#include "engine/huge_pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>

#include "base/error.h"

namespace fulmar::engine {
namespace {

constexpr size_t kPageBytes = HugePages::kPageBytes;

size_t InWholePages(size_t bytes) { return (bytes + kPageBytes - 1) / kPageBytes * kPageBytes; }

char* Map(size_t bytes) {
  void* mapped = ::mmap(nullptr, bytes + kPageBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw Error(sqlstate::kOutOfMemory, "the system refused {} bytes of memory", bytes);
  const size_t skipped = InWholePages(reinterpret_cast<uintptr_t>(mapped)) - reinterpret_cast<uintptr_t>(mapped);
  char* aligned = static_cast<char*>(mapped) + skipped;
  if (skipped > 0) ::munmap(mapped, skipped);
  ::munmap(aligned + bytes, kPageBytes - skipped);
  ::madvise(aligned, bytes, MADV_HUGEPAGE);
  return aligned;
}

}  // namespace

HugePages& HugePages::OfProcess() {
  static HugePages& pages = *new HugePages();
  return pages;
}

void* HugePages::Take(size_t bytes) {
  Release(InWholePages(bytes));
  return Map(InWholePages(bytes));
}

void HugePages::Return(void* memory, size_t bytes) noexcept {
  const std::span run(static_cast<char*>(memory), InWholePages(bytes));
  if (!Keep(run)) ::munmap(run.data(), run.size());
}

void HugePages::KeepAtMost(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  kept_.reserve(kMostRuns);
  most_kept_bytes_ = bytes;
}

size_t HugePages::KeptBytes() const {
  const std::scoped_lock lock(mutex_);
  return kept_bytes_;
}

bool HugePages::Keep(std::span<char> run) {
  const std::scoped_lock lock(mutex_);
  if (kept_bytes_ + run.size() > most_kept_bytes_ || kept_.size() == kMostRuns) return false;
  if (::madvise(run.data(), run.size(), MADV_FREE) != 0) return false;
  kept_.push_back(run);
  kept_bytes_ += run.size();
  return true;
}

void HugePages::Release(size_t bytes) {
  for (std::span<char> run; !(run = TakeKept(bytes)).empty(); bytes -= run.size()) ::munmap(run.data(), run.size());
}

std::span<char> HugePages::TakeKept(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (kept_.empty()) return {};
  std::span<char>& last = kept_.back();
  const std::span<char> run = last.first(std::min(bytes, last.size()));
  last = last.subspan(run.size());
  if (last.empty()) kept_.pop_back();
  kept_bytes_ -= run.size();
  return run;
}

}  // namespace fulmar::engine
