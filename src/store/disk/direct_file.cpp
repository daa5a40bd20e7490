#include "store/disk/direct_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "store/checksum.h"

namespace fulmar::store {

std::unique_ptr<DirectFile> DirectFile::Open(const std::string& path) {
  auto file = std::make_unique<DirectFile>(path);
  return fcntl(file->file_.Descriptor(), F_SETFL, O_DIRECT) == 0 ? std::move(file) : nullptr;
}

DirectFile::DirectFile(const std::string& path) : path_(path), file_(path, O_RDWR | O_NOFOLLOW) {
  size_t room = 2 * kPieceBytes;
  void* address = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) ThrowFileError(errno, "make a buffer for", path);
  mapping_.reset(address, [room](void* mapping) { munmap(mapping, room); });
  buffer_ = static_cast<char*>(std::align(kPieceBytes, kPieceBytes, address, room));
  madvise(buffer_, kPieceBytes, MADV_HUGEPAGE);
}

uint32_t DirectFile::ReadCrc32c() const {
  uint32_t crc32c = 0;
  for (size_t offset = 0, size = file_.Size(); offset < size;) {
    const ssize_t count = pread(file_.Descriptor(), buffer_, kPieceBytes, static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) ThrowFileError(errno, "read", path_);
    if (count == 0) break;
    crc32c = ExtendCrc32c(crc32c, {buffer_, static_cast<size_t>(count)});
    offset += count;
  }
  return crc32c;
}

}  // namespace fulmar::store
