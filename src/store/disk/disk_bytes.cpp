// Reading and writing files. A file of one part is checked and given its attributes while it is still open, which
// leaves Commit only the rename. One of several parts is checked as a whole by Commit.
//
// The check reads the file back from the page cache, and so covers the memory that the device is written from. A large
// stream goes round that cache. The device is then written from the very buffer whose CRC32C was taken, so the file is
// read back only if it has changed since its last part was written. Such a part's receipt is the file's version then.

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "store/checksum.h"
#include "store/disk/direct_file.h"
#include "store/disk/disk.h"
#include "store/disk/disk_status.h"
#include "store/errors.h"
#include "store/local_file.h"

namespace fulmar::store {
namespace {

// Fits the processor's cache.
constexpr size_t kBufferBytes = 256 << 10;
constexpr size_t kWriteBackBytes = 16 * kBufferBytes;
constexpr size_t kHoleBytes = 4096;
// Below this, reading and writing takes fewer calls than asking the kernel to copy.
constexpr uint64_t kSmallestKernelCopy = 64 << 10;
// From this size, a stream goes round the page cache.
constexpr uint64_t kSmallestDirectUpload = 32 << 20;
// A FIFO that has taken a file's place must not make us wait.
constexpr int kReadFlags = O_RDONLY | O_NONBLOCK;

std::span<char> ThreadBuffer() {
  thread_local std::vector<char> buffer(kBufferBytes);
  return buffer;
}

[[noreturn]] void ThrowChanged(const std::string& path) {
  throw Error(kFileChanged, "{} changed while it was read", path);
}

std::string VersionNow(const LocalFile& file, const std::string& path) {
  struct stat now{};
  if (fstat(file.Descriptor(), &now) != 0) ThrowFileError(errno, "examine", path);
  return VersionOf(now);
}

void CheckVersion(const LocalFile& file, const std::string& path, const std::string& version) {
  if (VersionNow(file, path) != version) ThrowChanged(path);
}

// At least one byte, and at most `size`.
std::string_view ReadAt(const LocalFile& file, const std::string& path, uint64_t offset, uint64_t size,
                        std::span<char> buffer) {
  while (true) {
    const ssize_t count = pread(file.Descriptor(), buffer.data(), std::min(size, buffer.size()), offset);
    if (count > 0) return {buffer.data(), static_cast<size_t>(count)};
    if (count == 0) ThrowChanged(path);
    if (errno != EINTR) ThrowFileError(errno, "read", path);
  }
}

uint32_t ExtendByZeros(uint32_t crc32c, uint64_t count) {
  Part zeros{.size = 1, .crc32c = ExtendCrc32c(0, {"\0", 1})};
  for (; count != 0; count /= 2) {
    if (count % 2 != 0) crc32c = CombineCrc32c(std::array{Part{.size = 1, .crc32c = crc32c}, zeros});
    zeros = {.size = 2 * zeros.size, .crc32c = CombineCrc32c(std::array{zeros, zeros})};
  }
  return crc32c;
}

// The first stretch from `offset` that is no hole. Both ends are `end` if there is none before that.
std::pair<uint64_t, uint64_t> NextData(const LocalFile& file, uint64_t offset, uint64_t end) {
  if (end - offset < kSmallestKernelCopy) return {offset, end};
  const off_t start = lseek(file.Descriptor(), offset, SEEK_DATA);
  if (start < 0) return {errno == ENXIO ? end : offset, end};
  const off_t hole = lseek(file.Descriptor(), start, SEEK_HOLE);
  return {std::min<uint64_t>(start, end), hole <= start ? end : std::min<uint64_t>(hole, end)};
}

// The CRC32C of a range, without reading its holes. `visit` is given the rest, piece by piece, with its offset.
template <typename Visit>
uint32_t Scan(const LocalFile& file, const std::string& path, uint64_t offset, uint64_t size, const Visit& visit) {
  uint32_t crc32c = 0;
  for (const uint64_t end = offset + size; offset < end;) {
    const auto [start, stop] = NextData(file, offset, end);
    if (start > offset) crc32c = ExtendByZeros(crc32c, start - offset);
    for (offset = start; offset < stop;) {
      const std::string_view piece = ReadAt(file, path, offset, stop - offset, ThreadBuffer());
      crc32c = ExtendCrc32c(crc32c, piece);
      visit(offset, piece);
      offset += piece.size();
    }
  }
  return crc32c;
}

class DiskReader final : public FileReader {
 public:
  DiskReader(const std::string& path, std::string version, uint64_t offset, uint64_t size)
      : path_(path), file_(path, kReadFlags), version_(std::move(version)), size_(size), read_{.offset = offset} {}

  size_t Read(std::span<char> buffer) override {
    if (is_checked_) return 0;
    std::string_view piece;
    if (read_.size < size_) piece = ReadAt(file_, path_, read_.offset + read_.size, size_ - read_.size, buffer);
    read_.size += piece.size();
    read_.crc32c = ExtendCrc32c(read_.crc32c, piece);
    if (read_.size == size_) {
      CheckVersion(file_, path_, version_);
      is_checked_ = true;
    }
    return piece.size();
  }
  uint32_t Crc32c() const override { return read_.crc32c; }
  Part Finished() const override { return read_; }

 private:
  std::string path_;
  LocalFile file_;
  std::string version_;
  uint64_t size_;
  Part read_;
  bool is_checked_ = false;
};

// The first block of zeros in `bytes` at or after `from`, which starts a block. Their size if there is none.
size_t FindZeros(std::string_view bytes, size_t from) {
  static constexpr std::array<char, kHoleBytes> kZeros{};
  for (size_t block = from; block + kHoleBytes <= bytes.size(); block += kHoleBytes) {
    if (std::memcmp(&bytes[block], kZeros.data(), kHoleBytes) == 0) return block;
  }
  return bytes.size();
}

// The temporary of an upload, open for writing.
class Temporary {
 public:
  Temporary(const Upload& upload, bool is_new)
      : upload_(upload), file_(upload.id, O_RDWR | O_NOFOLLOW | (is_new ? O_CREAT | O_TRUNC : 0)) {
    // A private file is private from its first byte.
    if (const auto mode = upload.attributes.permissions; is_new && mode && (*mode & S_IROTH) == 0) {
      ApplyAttributes(file_.Descriptor(), upload.path, FileKind::kFile, {.permissions = S_IRUSR | S_IWUSR});
    }
  }

  LocalFile& File() { return file_; }

  // If the file system can.
  void GoDirect() {
    direct_ = DirectFile::Open(upload_.id);
    // Reading ahead would cache pieces that other threads are writing round the cache.
    if (direct_) posix_fadvise(file_.Descriptor(), 0, 0, POSIX_FADV_RANDOM);
  }
  std::span<char> Buffer() const { return direct_ ? direct_->Buffer() : ThreadBuffer(); }

  void Write(uint64_t offset, std::string_view bytes) {
    file_.WriteAt(offset, bytes);
    end_ = offset + bytes.size();
  }

  // That much of the buffer, but for its blocks of zeros.
  void WriteBuffer(uint64_t offset, size_t size) {
    const std::string_view bytes(Buffer().data(), size);
    size_t zeros = FindZeros(bytes, -offset % kHoleBytes);
    if (direct_ && zeros == DirectFile::kPieceBytes) {
      direct_->Write(offset);
      end_ = offset + size;
      return;
    }
    for (size_t start = 0; start < size; start = zeros + kHoleBytes, zeros = FindZeros(bytes, start)) {
      if (zeros > start) Write(offset + start, bytes.substr(start, zeros - start));
    }
    if (direct_ && end_ > offset) ReadBack(offset, end_ - offset, ExtendCrc32c(0, bytes.substr(0, end_ - offset)));
  }

  // Called as a part is written from `start` up to `end`. The disk then works while the rest comes, and little is left
  // for the sync at the end, behind which the syncs of a database on the same disk would wait.
  void WriteBehind(uint64_t start, uint64_t end) {
    sent_end_ = std::max(sent_end_, start);
    if (end - sent_end_ < kWriteBackBytes) return;
    const int descriptor = file_.Descriptor();
    if (sync_file_range(descriptor, sent_end_, end - sent_end_, SYNC_FILE_RANGE_WRITE) != 0 ||
        (sent_end_ > start &&
         sync_file_range(descriptor, start, sent_end_ - start, SYNC_FILE_RANGE_WAIT_BEFORE) != 0)) {
      // Any other failure only means that this file system takes no such hint.
      if (errno == EIO || errno == ENOSPC) ThrowFileError(errno, "write", upload_.path);
    }
    sent_end_ = end;
  }

  // Called when a part is in.
  void EndPart(Part& part) {
    const bool is_whole = upload_.PartCount() == 1;
    if (is_whole && end_ < upload_.size) file_.Truncate(upload_.size);
    if (direct_) part.receipt = VersionNow(file_, upload_.id);
    if (is_whole) Seal({&part, 1});
  }

  void Seal(std::span<const Part> parts) {
    if (!IsAsWrittenDirectly(parts)) ReadBack(0, upload_.size, CombineCrc32c(parts));
    ApplyAttributes(file_.Descriptor(), upload_.path, FileKind::kFile, upload_.attributes);
  }

 private:
  bool IsAsWrittenDirectly(std::span<const Part> parts) const {
    uint64_t end = 0;
    for (const Part& part : parts) {
      if (part.receipt.empty() || part.offset != end) return false;
      end += part.size;
    }
    return end == upload_.size &&
           std::ranges::find(parts, VersionNow(file_, upload_.id), &Part::receipt) != parts.end();
  }

  void ReadBack(uint64_t offset, uint64_t size, uint32_t crc32c) const {
    if (Scan(file_, upload_.id, offset, size, [](uint64_t, std::string_view) {}) != crc32c) {
      throw Error(kChecksumMismatch, "what was written for {} does not match its checksum", upload_.path);
    }
  }

  const Upload& upload_;
  LocalFile file_;
  std::unique_ptr<DirectFile> direct_;
  uint64_t end_ = 0;
  uint64_t sent_end_ = 0;
};

// A network gives pieces of any size, and the kernel takes whole, aligned ones at less cost.
size_t Fill(Reader& bytes, std::span<char> buffer) {
  size_t filled = 0;
  while (filled < buffer.size()) {
    const size_t size = bytes.Read(buffer.subspan(filled));
    if (size == 0) break;
    filled += size;
  }
  return filled;
}

bool Reflink(const LocalFile& from, const LocalFile& to, const Part& part) {
  const file_clone_range range{from.Descriptor(), part.offset, part.size, part.offset};
  return ioctl(to.Descriptor(), FICLONERANGE, &range) == 0;
}

// Returns how many bytes were copied, which is none between some pairs of file systems.
size_t CopyInKernel(const LocalFile& from, const LocalFile& to, uint64_t offset, size_t size) {
  loff_t from_offset = offset;
  loff_t to_offset = offset;
  return std::max(syscall(SYS_copy_file_range, from.Descriptor(), &from_offset, to.Descriptor(), &to_offset, size, 0),
                  0L);
}

}  // namespace

std::unique_ptr<FileReader> Disk::Open(const std::string& path, const FileStatus& status, uint64_t offset,
                                       uint64_t size) {
  return std::make_unique<DiskReader>(path, status.version, offset, size);
}

void Disk::CheckRead(const std::string& path, const FileStatus& status, std::span<const Part>) {
  CheckVersion(LocalFile(path, kReadFlags), path, status.version);
}

void Disk::BeginUpload(Upload& upload) {
  if (upload.id.empty()) upload.id = TemporaryPath(upload.path);
  if (upload.PartCount() > 1) Temporary(upload, true).File().Truncate(upload.size);
}

Part Disk::WritePart(const Upload& upload, uint64_t index, Reader& bytes) {
  Part part = upload.PartAt(index);
  Temporary temporary(upload, upload.PartCount() == 1);
  const bool has_whole_pieces = upload.PartCount() == 1 || upload.part_bytes % DirectFile::kPieceBytes == 0;
  if (upload.size >= kSmallestDirectUpload && has_whole_pieces) temporary.GoDirect();
  uint64_t written = 0;
  while (const size_t size = Fill(bytes, temporary.Buffer())) {
    temporary.WriteBuffer(part.offset + written, size);
    written += size;
    temporary.WriteBehind(part.offset, part.offset + written);
  }
  if (written != part.size) {
    throw Error(kFileChanged, "{} bytes came for {} in place of {}", written, upload.path, part.size);
  }
  part.crc32c = bytes.Crc32c();
  temporary.EndPart(part);
  return part;
}

std::optional<Part> Disk::CopyPart(const Upload& upload, uint64_t index, FileSystem& source, const std::string& path,
                                   const FileStatus& status) {
  if (upload.size < kSmallestKernelCopy || dynamic_cast<Disk*>(&source) == nullptr) return std::nullopt;
  Part part = upload.PartAt(index);
  const LocalFile from(path, kReadFlags);
  Temporary temporary(upload, upload.PartCount() == 1);
  const bool is_linked = Reflink(from, temporary.File(), part);
  part.crc32c = Scan(from, path, part.offset, part.size, [&](uint64_t offset, std::string_view piece) {
    if (is_linked) return;
    const size_t copied = CopyInKernel(from, temporary.File(), offset, piece.size());
    if (copied < piece.size()) temporary.Write(offset + copied, piece.substr(copied));
    temporary.WriteBehind(part.offset, offset + piece.size());
  });
  CheckVersion(from, path, status.version);
  temporary.EndPart(part);
  return part;
}

void Disk::Commit(const Upload& upload, std::span<const Part> parts) {
  if (upload.PartCount() > 1) Temporary(upload, false).Seal(parts);
  if (!upload.may_replace) {
    Rename(upload.id, upload.path);
  } else if (rename(upload.id.c_str(), upload.path.c_str()) != 0) {
    ThrowFileError(errno, "write", upload.path);
  }
}

void Disk::Abort(const Upload& upload) { RemoveFiles({&upload.id, 1}); }

}  // namespace fulmar::store
