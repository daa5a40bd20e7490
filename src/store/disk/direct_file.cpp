#include "store/disk/direct_file.h"

#include <fcntl.h>
#include <sys/mman.h>

namespace fulmar::store {

std::unique_ptr<DirectFile> DirectFile::Open(const std::string& path) {
  auto file = std::make_unique<DirectFile>(path);
  return fcntl(file->file_.Descriptor(), F_SETFL, O_DIRECT) == 0 ? std::move(file) : nullptr;
}

DirectFile::DirectFile(const std::string& path) : file_(path, O_WRONLY | O_NOFOLLOW) {
  size_t room = 2 * kPieceBytes;
  void* address = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) ThrowFileError(errno, "make a buffer for", path);
  mapping_.reset(address, [room](void* mapping) { munmap(mapping, room); });
  buffer_ = static_cast<char*>(std::align(kPieceBytes, kPieceBytes, address, room));
  madvise(buffer_, kPieceBytes, MADV_HUGEPAGE);
}

}  // namespace fulmar::store
