#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/file_status.h"
#include "store/url.h"

namespace fulmar::store {

class Retrier;

// A range of a file that was read or written. Plain data, so the parts of one file may be moved by several processes.
struct Part {
  uint64_t offset = 0;
  uint64_t size = 0;
  uint32_t crc32c = 0;
  // What the store needs later to check or join the parts, such as an ETag or the digests of blocks. Printable text.
  std::string receipt;
};

// A stream of bytes, for one thread at a time.
class Reader {
 public:
  virtual ~Reader() = default;
  // Fills some of `buffer` and returns how much; zero only at the end.
  virtual size_t Read(std::span<char> buffer) = 0;
  // The CRC32C of all that was read so far, so that a writer need not compute it again.
  virtual uint32_t Crc32c() const = 0;
};

// A range of one version of a stored file. It carries on by itself after a broken connection.
class FileReader : public Reader {
 public:
  // Once all is read.
  virtual Part Finished() const = 0;
  // Before any Read: the time that Stat would give, where the answer that brings the bytes tells it. It may send that
  // request now.
  virtual std::optional<int64_t> StatedTime() { return std::nullopt; }
};

// A file on its way in. Plain data, like Part. Nothing shows under `path` until it is whole.
struct Upload {
  std::string path;
  uint64_t size = 0;
  uint64_t part_bytes = 0;  // Of each part but the last. An empty file has one empty part.
  Attributes attributes;    // Those that the store can't keep are ignored.
  bool may_replace = true;  // Otherwise a name that is taken gives kFileExists.
  std::string id;           // Set by BeginUpload: a temporary name, or the store's own id.

  uint64_t PartCount() const { return size <= part_bytes ? 1 : (size + part_bytes - 1) / part_bytes; }
  // With only its offset and size.
  Part PartAt(uint64_t index) const {
    const uint64_t offset = index * part_bytes;
    return {.offset = offset, .size = std::min(part_bytes, size - offset)};
  }
};

struct Capabilities {
  // Without them, a folder is a prefix: "a" may stand beside "a/b", there is no Rename, and of the attributes only
  // the time is kept, and only by an upload.
  bool has_folders = false;
  bool has_links = false;
  bool has_blocks = false;  // Block sizes, replication, erasure policies and snapshots.
  bool needs_sync = false;  // Whether Sync does anything.
  int64_t time_step_ns = 1;
  uint64_t smallest_part_bytes = 1;
  uint64_t largest_part_bytes = UINT64_MAX;
  uint64_t preferred_part_bytes = uint64_t{128} << 20;
  uint64_t most_parts = UINT64_MAX;
  unsigned preferred_threads = 16;
  uint64_t default_block_bytes = 1;  // Of a file whose upload states none. Parts are whole blocks.
};

struct SnapshotChange {
  enum class Kind : uint8_t { kCreate, kModify, kDelete, kRename };
  Kind kind;
  std::string path;  // Relative to the snapshot's folder, which itself is "". For a rename, the old name.
  std::string new_path;
};

// Files that start so are unfinished uploads. Listings show them, so that a later job can remove them.
inline constexpr std::string_view kTemporaryPrefix = ".fulmar-tmp.";
// How the name of every temporary for `path` starts, so that a job on one file removes only what that file left.
std::string TemporaryStem(std::string_view path);
// A new path beside `path`, whose name starts with that stem.
std::string TemporaryPath(std::string_view path);

// One disk, bucket or HDFS cluster. Paths are those of Url. Thread-safe.
//
// Each failure is an Error that gives the file's URL; store/errors.h names the states that callers act on. Requests
// that fail for a passing reason are retried here, but for WritePart, whose bytes can't be read twice. What a store
// lacks gives sqlstate::kUnsupported. Changes are durable on return, or after Sync where the store needs it.
class FileSystem {
 public:
  using PageHandler = std::function<void(std::vector<FileStatus>& page)>;

  virtual ~FileSystem() = default;

  virtual const Capabilities& Can() const = 0;
  // The same for every spelling of one place, whatever the scheme, NameNode or link: this finds overlaps.
  virtual std::string Canonical(const std::string& path) = 0;

  // Nothing if there is no such file. Links are not followed. For an object, this gives the time that its writer
  // stated and its CRC32C, where a listing may have only the time of the upload.
  virtual std::optional<FileStatus> Stat(const std::string& path) = 0;
  // The entries directly in `folder`, each once, in no order. Returning means that none was missed. Throws
  // sqlstate::kUndefinedFile if there is no such folder, but a prefix with no objects is merely empty.
  virtual void List(const std::string& folder, const PageHandler& handle) = 0;

  // Reads a range of the file that `status` describes. If that is the whole file, the reader does CheckRead before it
  // gives the last bytes, so no writer completes a bad copy. Another version gives kFileChanged.
  virtual std::unique_ptr<FileReader> Open(const std::string& path, const FileStatus& status, uint64_t offset,
                                           uint64_t size) = 0;
  // Throws kFileChanged or kChecksumMismatch unless `parts`, in order, are the whole file as the store now has it.
  // Each must start at a multiple of the file's block size, if it has one.
  virtual void CheckRead(const std::string& path, const FileStatus& status, std::span<const Part> parts) = 0;
  // False if the store can check this file's bytes only when one reader reads them all. It may send a request.
  virtual bool ChecksRanges(const std::string& /*path*/) { return true; }
  // Text that is equal for two files of this kind of store only if their bytes are, got without reading them. Nothing
  // if there is none. Equal bytes may give different text, as with two block sizes.
  virtual std::optional<std::string> Fingerprint(const std::string& path, const FileStatus& status) = 0;

  // Sets `upload.id`. The folder must exist where there are folders. Sends no request for a file of one part.
  virtual void BeginUpload(Upload& upload) = 0;
  // The size up to which a file of `source` is best left in one part, as CopyPart then takes one request.
  virtual uint64_t LargestWholeCopy(FileSystem& /*source*/) { return 0; }
  // Writes all of `bytes`, in any order of parts, and again if need be. An object of one part appears at once.
  virtual Part WritePart(const Upload& upload, uint64_t index, Reader& bytes) = 0;
  // The same without moving the bytes through this process, if `source` allows it; otherwise nothing is done.
  virtual std::optional<Part> CopyPart(const Upload& upload, uint64_t index, FileSystem& source,
                                       const std::string& path, const FileStatus& status);
  // Joins the parts, checks them against what the store reports, and gives the file its name and attributes. Where
  // the store needs it, Sync first, or a power cut may leave the name on a partial file.
  virtual void Commit(const Upload& upload, std::span<const Part> parts) = 0;
  virtual void Abort(const Upload& upload) = 0;
  // Aborts the unfinished uploads at or under `path` that no listing shows, and returns their number.
  virtual uint64_t AbortHiddenUploads(const std::string& path);
  // Adds `size` bytes in place to the file that `status` describes, and checks them. A failure cuts the file back.
  virtual void Append(const std::string& path, const FileStatus& status, Reader& bytes, uint64_t size);
  // Makes durable all that was changed at or under `path`.
  virtual void Sync(const std::string& path);

  // With its parents. An object store gets a marker, so ask only for folders that would otherwise be empty.
  virtual void MakeFolder(const std::string& path) = 0;
  virtual void MakeLink(const std::string& path, const std::string& target);
  // At once. Throws kFileExists if `to` is taken.
  virtual void Rename(const std::string& from, const std::string& to);
  // A file that is missing is no failure.
  virtual void RemoveFiles(std::span<const std::string> paths) = 0;
  // With all that is in it.
  virtual void RemoveFolder(const std::string& path) = 0;

  virtual void ReadExtended(const std::string& path, bool access_list, bool extended, Attributes& attributes);
  // Those that the store can't change in place, such as the block size, are ignored.
  virtual void SetAttributes(const std::string& path, FileKind kind, const Attributes& attributes);
  // An empty name stands for the live tree.
  virtual std::vector<SnapshotChange> CompareSnapshots(const std::string& folder, const std::string& from,
                                                       const std::string& to);
};

struct FileSystemOptions {
  // Hadoop's properties, which outrank those in HADOOP_CONF_DIR.
  std::map<std::string, std::string> properties;
  // Shared by a job's stores. The default is one that never stops.
  std::shared_ptr<Retrier> retrier;
};

// The store that holds `url`, with credentials from where its ecosystem keeps them. Sends no request.
std::shared_ptr<FileSystem> OpenFileSystem(const Url& url, const FileSystemOptions& options = {});

}  // namespace fulmar::store
