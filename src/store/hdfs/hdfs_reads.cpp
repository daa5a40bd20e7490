#include "store/hdfs/hdfs_reads.h"

#include <algorithm>
#include <array>
#include <vector>

#include "store/checksum.h"
#include "store/errors.h"
#include "store/http/range_reader.h"

namespace fulmar::store {
namespace {

// The hexadecimal digits of a checksum are the size of a chunk, the number of chunks in a block, and the digest.
constexpr size_t kDigestStart = 2 * (sizeof(uint32_t) + sizeof(uint64_t));
constexpr size_t kDigestEnd = kDigestStart + 32;

// What a failure must be for the file's change to be its likely cause.
bool MayComeOfChange(const Error& error) {
  return error.State() == kChecksumMismatch || error.State() == sqlstate::kIoError ||
         error.State() == sqlstate::kUndefinedFile;
}

uint64_t BlockBytes(const FileStatus& status) {
  return std::max<uint64_t>(status.attributes.block_bytes.value_or(0), 1);
}

bool IsDigestOf(const HdfsChecksum& checksum, std::span<const Part> parts) {
  return checksum.algorithm.starts_with("MD5-of-") && checksum.hex.size() > kDigestStart &&
         checksum.hex.substr(kDigestStart).starts_with(FileDigest(parts));
}

uint64_t TotalSize(std::span<const Part> parts) {
  uint64_t size = 0;
  for (const Part& part : parts) size += part.size;
  return size;
}

}  // namespace

// With no status, it checks nothing.
class HdfsReads::Download final : public RangeReader {
 public:
  Download(HdfsReads& reads, const std::string& path, std::optional<FileStatus> status, uint64_t offset, uint64_t size)
      : RangeReader(reads.cluster_.Client().Retries(), reads.cluster_.UrlOf(path), status ? status->size : UINT64_MAX,
                    offset, size),
        reads_(reads),
        path_(path),
        status_(std::move(status)),
        digester_(reads.LayoutFor(status_ ? BlockBytes(*status_) : UINT64_MAX)) {}

 private:
  // HDFS can't be asked for a version. A mix of two is found by CheckRead.
  std::unique_ptr<ByteStream> Request(uint64_t offset, uint64_t size) override {
    try {
      NativeCalls* const native = reads_.cluster_.Native();
      std::unique_ptr<ByteStream> stream = native ? native->Read(path_, offset, size, has_checked_chunks_) : nullptr;
      has_checked_chunks_ &= stream != nullptr;
      if (!stream) stream = reads_.cluster_.Web().Read(path_, offset, size);
      has_failed_ = false;
      return stream;
    } catch (const Error& error) {
      // A file that has shrunk looks like a passing fault, but asking at each failure would multiply the retries.
      const bool is_first = error.State() == kUnavailable && !std::exchange(has_failed_, true);
      if (status_ && (is_first || MayComeOfChange(error))) reads_.CheckVersion(path_, *status_);
      throw;
    }
  }
  void Digest(std::string_view bytes) override { digester_.Add(bytes); }
  std::string Receipt() const override { return digester_.Finish(); }
  void CheckWhole(const Part& whole) override {
    if (!status_) return;
    // The DataNodes' checksum would be made of the CRCs that came with the bytes, and cost as much as a small read.
    const bool is_checked = has_checked_chunks_ && whole.size > 0 && whole.size <= kSmallTransferBytes;
    if (is_checked) return reads_.CheckVersion(path_, *status_);
    reads_.CheckRead(path_, *status_, {&whole, 1});
  }

  HdfsReads& reads_;
  std::string path_;
  std::optional<FileStatus> status_;
  mutable BlockDigester digester_;
  bool has_failed_ = false;
  bool has_checked_chunks_ = true;
};

HdfsReads::HdfsReads(HdfsCluster& cluster, const HadoopConfiguration& configuration)
    : cluster_(cluster), chunk_bytes_(ChunkBytes(configuration)) {}

std::unique_ptr<FileReader> HdfsReads::Open(const std::string& path, const FileStatus& status, uint64_t offset,
                                            uint64_t size) {
  return std::make_unique<Download>(*this, path, status, offset, size);
}

std::unique_ptr<FileReader> HdfsReads::OpenUnchecked(const std::string& path, uint64_t offset, uint64_t size) {
  return std::make_unique<Download>(*this, path, std::nullopt, offset, size);
}

void HdfsReads::CheckRead(const std::string& path, const FileStatus& status, std::span<const Part> parts) {
  // The id leads to the live file, so not to a snapshot's, and to its plain bytes, so not to the raw ones.
  const bool tries_id = has_paths_by_id_ && status.size <= kSmallTransferBytes &&
                        path.find("/.snapshot/") == std::string::npos && !IsWithin(path, "/.reserved");
  const Agreement by_id = tries_id ? CompareById(status, parts) : Agreement::kOther;
  if (by_id == Agreement::kSame) return;
  try {
    CheckBytes(path, BlockBytes(status), parts);
  } catch (const Error& error) {
    // The NameNode does not know how long such a file is.
    if (error.State() == sqlstate::kInUse) throw Error(kFileChanged, "{} is open for writing", cluster_.UrlOf(path));
    if (MayComeOfChange(error)) CheckVersion(path, status);
    throw;
  }
  CheckVersion(path, status);
  if (by_id == Agreement::kNoAnswer) has_paths_by_id_ = false;
}

// A file that takes another's place has another id. So this one request checks both the bytes and the version.
HdfsReads::Agreement HdfsReads::CompareById(const FileStatus& status, std::span<const Part> parts) {
  try {
    const HdfsChecksum checksum = Checksum(JoinPath("/.reserved/.inodes", FileIdOf(status)));
    if (checksum.algorithm.empty()) return Agreement::kNoAnswer;
    return IsDigestOf(checksum, parts) ? Agreement::kSame : Agreement::kOther;
  } catch (const Error& error) {
    if (error.State() == sqlstate::kCancelled) throw;
    return Agreement::kNoAnswer;
  }
}

std::optional<std::string> HdfsReads::Fingerprint(const std::string& path) {
  const HdfsChecksum checksum = Checksum(path);
  if (checksum.algorithm.empty()) return std::nullopt;
  // WebHDFS pads it with zeros.
  return checksum.algorithm + ':' + checksum.hex.substr(0, kDigestEnd);
}

void HdfsReads::CheckBytes(const std::string& path, uint64_t block_bytes, std::span<const Part> parts) {
  const Part whole{.size = TotalSize(parts), .crc32c = CombineCrc32c(parts)};
  const HdfsChecksum checksum = Checksum(path);
  if (checksum.algorithm == "COMPOSITE-CRC32C") {
    if (!checksum.hex.starts_with(fmt::format("{:08x}", whole.crc32c))) throw Mismatch(path);
    return;
  }
  if (IsDigestOf(checksum, parts)) return;
  const bool has_same_chunks = checksum.algorithm.ends_with(fmt::format("MD5-of-{}CRC32C", chunk_bytes_));
  if (has_same_chunks && HasLayout(path, block_bytes, parts)) throw Mismatch(path);
  CheckTail(path, whole);
}

void HdfsReads::CheckSize(const std::string& path, uint64_t size) {
  const std::optional<HdfsStatus> found = cluster_.Calls().Stat(path);
  if (!found || found->status.size != size) throw Mismatch(path);
}

void HdfsReads::CheckTail(const std::string& path, const Part& tail) {
  CheckSize(path, tail.offset + tail.size);
  // In two ranges, so that a fault which strikes each answer at the same place spoils other bytes than before.
  const uint64_t split = tail.size / 3;
  std::array ranges{Part{tail.offset, split}, Part{tail.offset + split, tail.size - split}};
  std::vector<char> buffer(std::min<uint64_t>(tail.size, 256 << 10));
  for (Part& range : ranges) {
    const std::unique_ptr<FileReader> reader = OpenUnchecked(path, range.offset, range.size);
    while (reader->Read(buffer) > 0) range.crc32c = reader->Crc32c();
  }
  if (CombineCrc32c(ranges) != tail.crc32c) throw Mismatch(path);
}

void HdfsReads::CheckVersion(const std::string& path, const FileStatus& status) {
  const std::optional<HdfsStatus> now = cluster_.Calls().Stat(path);
  if (!now) throw Error(sqlstate::kUndefinedFile, "{} no longer exists", cluster_.UrlOf(path));
  if (now->status.version != status.version) throw Error(kFileChanged, "{} has changed", cluster_.UrlOf(path));
}

HdfsChecksum HdfsReads::Checksum(const std::string& path) {
  try {
    return cluster_.Calls().Checksum(path);
  } catch (const Error& error) {
    if (error.State() != sqlstate::kUnsupported) throw;
    return cluster_.Web().Checksum(path);
  }
}

// Whether the file's blocks are those that were digested. Encryption, an erasure code or an earlier join makes others.
bool HdfsReads::HasLayout(const std::string& path, uint64_t block_bytes, std::span<const Part> parts) {
  const std::optional<HdfsStatus> found = cluster_.Calls().Stat(path);
  if (!found || found->is_encrypted || found->status.attributes.erasure_policy) return false;
  std::vector<uint64_t> sizes;
  for (const Part& part : parts) {
    for (uint64_t at = 0; at < part.size; at += block_bytes) sizes.push_back(std::min(block_bytes, part.size - at));
  }
  return sizes == cluster_.Calls().BlockSizes(path);
}

Error HdfsReads::Mismatch(const std::string& path) const {
  return {kChecksumMismatch, "the checksum of {} differs from that of the bytes that were moved", cluster_.UrlOf(path)};
}

}  // namespace fulmar::store
