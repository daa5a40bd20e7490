#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "store/file_status.h"
#include "store/local_file.h"

namespace fulmar::copy {

// Whether `left` comes first: by the bytes of the names, and then a file before a folder.
bool Precedes(const store::FileStatus& left, const store::FileStatus& right);

// Takes entries in any order, and then gives them in order. Past a few thousand they wait in sorted runs in a nameless
// file in TMPDIR, so that a folder of any size takes a few megabytes. For one thread at a time.
class SortedEntries {
 public:
  explicit SortedEntries(size_t run_entries = 4096) : run_entries_(run_entries) {}

  // Not after Next.
  void Add(store::FileStatus entry);
  bool IsEmpty() const { return held_.empty() && runs_.empty(); }
  // The caller may change the entry, which lasts until the next call. Null at the end.
  store::FileStatus* Next();

 private:
  // A run is read a block at a time. Each block holds whole entries.
  struct Run {
    uint64_t offset = 0;
    std::deque<size_t> block_sizes;
    std::deque<store::FileStatus> entries;
  };

  void Sort();
  void Spill();
  bool Refill(Run& run);

  size_t run_entries_;
  bool is_reading_ = false;
  std::vector<store::FileStatus> held_;
  std::vector<store::FileStatus*> order_;  // Of `held_`, the last first.
  std::unique_ptr<store::LocalFile> file_;
  uint64_t file_size_ = 0;
  std::deque<Run> runs_;
  std::vector<Run*> heap_;
  store::FileStatus current_;
};

}  // namespace fulmar::copy
