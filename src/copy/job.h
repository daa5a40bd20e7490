#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "store/file_status.h"
#include "store/url.h"

namespace fulmar::copy {

class Bandwidth;

// A file or a folder, and the path that it is to have in the job's target store. Missing parents are made.
struct Root {
  store::Url source;
  std::string target;
  bool recurse = true;          // Otherwise a folder is copied without what is in it.
  bool keep_attributes = true;  // Otherwise a folder does not get the preserved attributes, though its entries do.
};

// When a file that the target already has is left alone.
enum class Comparison : uint8_t {
  kSizeAndTime,
  kSizeAndChecksum,  // By the stores' own checksums where they can be compared, and otherwise by reading.
  kSize,
  kSkipExisting,
  kCopyAlways,
};

// The attributes that copied files, skipped files and folders get from their sources.
struct Preserved {
  bool modified_time = false;
  bool accessed_time = false;
  bool permissions = false;
  bool owner = false;
  bool group = false;
  bool replication = false;
  bool block_size = false;
  bool erasure_policy = false;
  bool access_list = false;
  bool extended = false;
};

// What became of one entry, or would have in a dry run. It lasts for the observer's call.
struct Event {
  enum class Kind : uint8_t {
    kCopied,
    kAppended,
    kSkipped,  // The target has it already.
    kFolder,   // A folder of the source, whether or not it had to be made.
    kIgnored,  // Such as a socket, or a link that the target can't hold. The job still succeeds.
    kFailed,
    kDeleted,  // `status` is then the target's, and `source` is empty.
  };

  Kind kind;
  const store::Url& source;
  const std::string& target;
  const store::FileStatus& status;
  const store::FileStatus* old_status = nullptr;  // What the target had under the name.
  uint64_t bytes_moved = 0;
  const Error* error = nullptr;  // The reason for kIgnored and kFailed.
};

// What to copy, and how. Its functions are optional, and are called by many threads at once in the coordinator.
struct Job {
  // The store that is written, and a path that every root's target is or lies under.
  store::Url target;
  // Several may fill one folder, unless `delete_extra` is set.
  std::vector<Root> roots;

  Comparison comparison = Comparison::kSizeAndTime;
  bool compare_block_size = false;  // Files that are not empty differ if their block sizes do.
  // With kSizeAndChecksum, these let the times decide before any checksum is fetched.
  bool copy_if_newer = false;  // A source that is not empty, and newer than its target.
  bool skip_if_same_time = false;
  Preserved preserve;
  bool append = false;  // Send only the rest of a file whose start the target has.

  // Remove what the source lacks, once all was listed and copied.
  bool delete_extra = false;
  // With `delete_extra`, a file then takes the place of a folder, or the reverse. Otherwise such a clash is a failure.
  bool replace_clashes = false;
  // Build the only root beside its target, which must not exist, and rename it when whole.
  bool atomic = false;
  bool dry_run = false;
  bool follow_links = false;            // On disk. A link that is itself a root is always followed.
  bool tolerate_read_failures = false;  // A source file that can't be read is counted, but does not fail the job.

  // Whether to leave out an entry of a listing.
  std::function<bool(const store::Url& source, store::FileKind kind)> exclude;
  // Whether to keep an entry of the target that the source lacks. The folders that hold it stay too.
  std::function<bool(const std::string& target, store::FileKind kind)> protect;
  // Otherwise what is in an excluded or protected folder is judged by itself, and the folder is made only for that.
  bool exclusions_cover_folders = true;
  std::function<void(const Event&)> observe;

  // Zero leaves each of these to the stores. A chunk is rounded up to what they accept, and to whole blocks.
  uint64_t chunk_bytes = 0;
  uint64_t chunk_blocks = 0;  // Outranks `chunk_bytes` for a file that has blocks.
  unsigned threads = 0;       // Calls to the Mover at a time.
  unsigned listers = 0;
  unsigned committers = 0;

  std::shared_ptr<Bandwidth> bandwidth;           // Null for no limit. Jobs may share one.
  std::map<std::string, std::string> properties;  // Hadoop's.
};

}  // namespace fulmar::copy
