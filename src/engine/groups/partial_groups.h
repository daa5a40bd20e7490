#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "engine/groups/group_rows.h"
#include "store/local_file.h"

namespace fulmar::engine {

inline constexpr size_t kPartitions = size_t{1} << kPartitionBits;

// The groups that one thread has put aside, by partition of their hashes, in memory or in a file that has no name. A
// key may be among them many times. Reading is thread-safe. The layout must outlive it.
class PartialGroups {
 public:
  // Takes whole rows. If they are not `lasting`, they and their texts go when it returns.
  using Visit = std::function<void(std::span<const uint64_t> rows, bool lasting)>;

  explicit PartialGroups(const GroupLayout& layout) : layout_(layout) {}

  size_t MemoryBytes() const { return rows_.Bytes() + texts_.Bytes(); }
  // Copies them, with their texts.
  void Add(const GroupRows& groups);
  // Moves all that is in memory to its file, which it makes in this folder.
  void Spill(const std::filesystem::path& folder);

  size_t RowsIn(size_t partition) const { return row_counts_[partition]; }
  size_t SpilledBytesIn(size_t partition) const;
  void Read(size_t partition, const Visit& visit) const;

 private:
  // The groups of one table, in order of partition.
  struct Run {
    const uint64_t* rows = nullptr;
    std::array<uint32_t, kPartitions + 1> begins{};
  };
  // Rows, and then their texts, for whose addresses the rows have offsets.
  struct Extent {
    size_t offset = 0;
    size_t bytes = 0;
    size_t rows = 0;
  };

  std::span<const uint64_t> RowsOf(const Run& run, size_t partition) const;
  Extent Serialize(size_t partition, std::string& out) const;

  const GroupLayout& layout_;
  Arena rows_;
  Arena texts_;
  std::vector<Run> runs_;
  std::array<size_t, kPartitions> row_counts_{};
  std::unique_ptr<store::LocalFile> file_;
  size_t file_bytes_ = 0;
  std::array<std::vector<Extent>, kPartitions> extents_;
};

}  // namespace fulmar::engine
