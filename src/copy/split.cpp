#include "copy/split.h"

#include <algorithm>
#include <numeric>

namespace fulmar::copy {
namespace {

// Each part takes memory in the coordinator until its file is committed.
constexpr uint64_t kMostParts = 10'000;

}  // namespace

uint64_t ChoosePartBytes(const Job& job, store::FileSystem& source, store::FileSystem& target,
                         const std::string& source_path, const store::FileStatus& status, const store::Upload& upload) {
  const store::Capabilities& can = target.Can();
  const uint64_t source_block = status.attributes.block_bytes.value_or(0);
  uint64_t wanted = std::min(source.Can().preferred_part_bytes, can.preferred_part_bytes);
  if (upload.size <= target.LargestWholeCopy(source)) wanted = upload.size;
  if (job.chunk_bytes > 0) wanted = job.chunk_bytes;
  if (job.chunk_blocks > 0 && source_block > 0) wanted = job.chunk_blocks * source_block;
  if (wanted < upload.size && !source.ChecksRanges(source_path)) wanted = upload.size;

  const uint64_t least = (upload.size / std::min(can.most_parts, kMostParts)) + 1;
  wanted = std::max({std::min(wanted, upload.size), least, can.smallest_part_bytes});
  const uint64_t target_block = can.has_blocks ? upload.attributes.block_bytes.value_or(can.default_block_bytes) : 1;
  const uint64_t unit = std::lcm(std::max<uint64_t>(source_block, 1), std::max<uint64_t>(target_block, 1));
  const uint64_t units = std::min(((wanted - 1) / unit) + 1, can.largest_part_bytes / unit);
  return std::max<uint64_t>(units, 1) * unit;
}

}  // namespace fulmar::copy
