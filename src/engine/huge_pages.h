#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

namespace fulmar::engine {

// Zeroed memory in whole huge pages, where the system has them. Thread-safe.
//
// Many virtual machines hand free pages to their host within seconds, and such a page then costs twenty times as much
// to use. So what is returned stays mapped until more is taken, which the kernel then serves with those very pages. It
// may still claim them when it is short of memory.
class HugePages {
 public:
  static constexpr size_t kPageBytes = size_t{2} << 20;

  // The one that operators use. It is never destroyed.
  static HugePages& OfProcess();

  ~HugePages() { ReleaseAll(); }

  // Both round up to whole pages. The first throws if the system refuses.
  void* Take(size_t bytes);
  void Return(void* memory, size_t bytes) noexcept;

  // It keeps nothing until this is called.
  void KeepAtMost(size_t bytes);
  void ReleaseAll() { Release(SIZE_MAX); }
  size_t KeptBytes() const;

 private:
  // Each takes one of the mappings that a process may have.
  static constexpr size_t kMostRuns = 4096;

  bool Keep(std::span<char> run);
  void Release(size_t bytes);
  // Up to that much, which is no longer kept. Empty if nothing is.
  std::span<char> TakeKept(size_t bytes);

  mutable std::mutex mutex_;
  std::vector<std::span<char>> kept_;
  size_t kept_bytes_ = 0;
  size_t most_kept_bytes_ = 0;
};

}  // namespace fulmar::engine
