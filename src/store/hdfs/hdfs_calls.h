#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/file_status.h"
#include "store/url.h"

namespace fulmar::store {

// Up to this size, a WebHDFS transfer may go to any DataNode, and its upload is held in memory.
inline constexpr uint64_t kSmallTransferBytes = 1 << 20;

struct HdfsStatus {
  FileStatus status;
  bool has_access_list = false;
  bool is_encrypted = false;
};

struct ListingPage {
  std::vector<FileStatus> entries;
  bool is_last = false;
};

struct HdfsChecksum {
  std::string algorithm;  // As in "MD5-of-0MD5-of-512CRC32C". Empty if the file has none.
  std::string hex;
};

struct NewPermissions {
  uint32_t masked = 0;
  // Those before the umask. In a folder with default entries, those entries take its place.
  std::optional<uint32_t> unmasked;
};

struct NewFile {
  std::string path;
  NewPermissions permissions;
  uint64_t block_bytes = 0;
  std::optional<uint64_t> replication;
};

enum class Removal : uint8_t {
  kFile,
  kTree,
  kCleanup,  // Of a tree, and even after a stop.
};

// The requests that both of HDFS's protocols carry. Each is retried, and a failure gives the file's URL. Thread-safe.
//
// A request may be done twice, since an answer may be lost. The caller makes sure that this is harmless.
class HdfsCalls {
 public:
  virtual ~HdfsCalls() = default;

  std::optional<HdfsStatus> Stat(const std::string& path);
  // Those whose names come after `after`. A file is listed as itself, with no name.
  virtual ListingPage List(const std::string& folder, const std::string& after) = 0;
  // These are false if HDFS did nothing, and gave no reason.
  virtual bool MakeFolder(const std::string& path, const NewPermissions& permissions) = 0;
  virtual bool Remove(const std::string& path, Removal removal) = 0;

  virtual void Rename(const std::string& from, const std::string& to, bool may_replace) = 0;
  // Throws sqlstate::kBadParameter or kIoError for files that can't be joined so.
  virtual void Concatenate(const std::string& target, std::span<const std::string> sources) = 0;

  // A time of -1, or an empty name, is left as it is.
  virtual void SetTimes(const std::string& path, int64_t modified_ms, int64_t accessed_ms) = 0;
  virtual void SetOwner(const std::string& path, const std::string& owner, const std::string& group) = 0;
  virtual void SetPermissions(const std::string& path, uint32_t permissions) = 0;

  // Throws sqlstate::kInUse for a file that is open for writing.
  virtual HdfsChecksum Checksum(const std::string& path) = 0;
  virtual std::vector<uint64_t> BlockSizes(const std::string& path) = 0;

 private:
  // Throws sqlstate::kUndefinedFile or kWrongObjectType if there is none.
  virtual HdfsStatus AskStatus(const std::string& path) = 0;
};

// HDFS has the sticky bit, but neither set-user-ID nor set-group-ID.
inline constexpr uint32_t kHdfsPermissionBits = 01777;

int64_t NanosecondsOf(int64_t milliseconds);
// Sets the version of a status that is otherwise complete, and drops the attributes that mean nothing for it.
void SettleStatus(FileStatus& status, uint64_t file_id);
// The id stays with a file that is renamed.
std::string FileIdOf(const FileStatus& status);

// Throws sqlstate::kBadParameter if HDFS does not allow the path of `url`.
void CheckHdfsName(const Url& url);

}  // namespace fulmar::store
