#include "copy/distcp/job_rules.h"

#include <algorithm>

#include "copy/bandwidth.h"

namespace fulmar::copy::distcp {
namespace {

constexpr unsigned kDefaultMaps = 20;
// Scripts ask for thousands of maps, which one process has no use for.
constexpr unsigned kMostThreads = 256;

Preserved PreservedBy(const Options& options, const store::Capabilities& target) {
  // Equal block sizes let a later -update compare two files without reading them.
  const bool keeps_blocks_unasked = options.preserved.empty() && !options.properties.contains("dfs.blocksize") &&
                                    !options.properties.contains("dfs.block.size");
  return {// An object keeps the source's time beside its own, which spares -skipcrccheck from reading it.
          .modified_time = options.Preserves('t') || !target.has_folders,
          .accessed_time = options.Preserves('t'),
          .permissions = options.Preserves('p') || options.Preserves('a'),
          .owner = options.Preserves('u'),
          .group = options.Preserves('g'),
          .replication = options.Preserves('r'),
          .block_size = options.Preserves('b') || options.Preserves('c') || keeps_blocks_unasked,
          .erasure_policy = options.Preserves('e'),
          .access_list = options.Preserves('a'),
          .extended = options.Preserves('x') || IsRaw(options.target)};
}

// Where DistCp would skip a file only because the target's is newer, this compares their checksums.
void SetComparison(const Options& options, const Placement& placement, Files& files, Job& job) {
  if (options.overwrite || placement.replaces_file) {
    job.comparison = Comparison::kCopyAlways;
  } else if (!options.update && !options.is_atomic) {
    job.comparison = Comparison::kSkipExisting;
  } else {
    const auto has_blocks = [&](const store::Url& url) { return files.Of(url).Can().has_blocks; };
    const bool is_all_hdfs = has_blocks(job.target) && std::ranges::all_of(job.roots, has_blocks, &Root::source);
    job.comparison =
        options.skip_checksums && !options.compares_times ? Comparison::kSize : Comparison::kSizeAndChecksum;
    job.compare_block_size = is_all_hdfs && options.Preserves('b');
    job.copy_if_newer = options.compares_times && (options.skip_checksums || !is_all_hdfs);
    job.skip_if_same_time = options.skip_checksums;
    job.append = options.append;
  }
}

}  // namespace

double JobBandwidth(const Options& options, const Placement& placement) {
  size_t maps = options.maps.value_or(kDefaultMaps);
  const auto is_folder = [](const Placed& placed) { return placed.source.IsFolder(); };
  if (options.blocks_per_chunk == 0 && std::ranges::none_of(placement.sources, is_folder)) {
    maps = std::clamp<size_t>(placement.sources.size(), 1, maps);
  }
  return *options.map_bytes_per_second * static_cast<double>(maps);
}

Job MakeJob(const Options& options, const Placement& placement, const store::Url& destination, const Filter& filter,
            Files& files) {
  Job job{.target = destination};
  for (const Placed& placed : placement.sources) {
    job.roots.push_back({.source = placed.source.url,
                         .target = Under(destination, placed.path).path,
                         .recurse = placed.has_contents,
                         .keep_attributes = placed.has_attributes});
  }
  SetComparison(options, placement, files, job);
  job.preserve = PreservedBy(options, files.Of(destination).Can());
  // What -atomic builds may hold files of a run that was killed.
  job.delete_extra = options.delete_missing || options.is_atomic;
  job.follow_links = true;
  job.tolerate_read_failures = options.ignore_failures;

  job.exclusions_cover_folders = false;
  job.exclude = [&filter](const store::Url& source, store::FileKind) { return filter.Excludes(source); };
  if (filter.HasPatterns() && !options.is_atomic) {
    job.protect = [&filter, destination](const std::string& path, store::FileKind) {
      return filter.Matches(WithPath(destination, path));
    };
  }

  job.chunk_blocks = options.blocks_per_chunk;
  job.threads = std::min(options.maps.value_or(0), kMostThreads);
  if (options.map_bytes_per_second) job.bandwidth = std::make_shared<Bandwidth>(JobBandwidth(options, placement));
  job.properties = options.properties;
  return job;
}

}  // namespace fulmar::copy::distcp
