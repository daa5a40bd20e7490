#include "store/local_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/error.h"

namespace fulmar::store {
namespace {

SqlState StateOf(int error_number) {
  switch (error_number) {
    case ENOSPC:
    case EDQUOT:
      return sqlstate::kDiskFull;
    case ENOENT:
      return sqlstate::kUndefinedFile;
    case EACCES:
    case EPERM:
    case EROFS:
      return sqlstate::kPermissionDenied;
    case ENOMEM:
      return sqlstate::kOutOfMemory;
    default:
      return sqlstate::kIoError;
  }
}

auto StampOf(const struct stat& status) {
  return std::tuple(status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

}  // namespace

void ThrowFileError(int error_number, std::string_view action, const std::filesystem::path& path) {
  throw Error(StateOf(error_number), "can't {} {}: {}", action, path.string(),
              std::generic_category().message(error_number));
}

void CreateFolders(const std::filesystem::path& folder) {
  std::error_code unreadable;
  if (std::filesystem::is_directory(folder, unreadable)) return;
  const std::filesystem::path parent = folder.has_parent_path() ? folder.parent_path() : ".";
  if (parent != folder) CreateFolders(parent);
  if (mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) ThrowFileError(errno, "make the folder", folder);
  LocalFile(parent, O_RDONLY | O_DIRECTORY).Sync();
}

LocalFile::LocalFile(std::filesystem::path path, int flags)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) ThrowFileError(errno, (flags & O_CREAT) != 0 ? "create" : "open", path_);
}

LocalFile::~LocalFile() { close(descriptor_); }

size_t LocalFile::Size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) ThrowFileError(errno, "measure", path_);
  return static_cast<size_t>(status.st_size);
}

std::string LocalFile::Read(size_t size) {
  std::string bytes(size, '\0');
  size_t done = 0;
  while (done < size) {
    const ssize_t count = read(descriptor_, bytes.data() + done, size - done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) ThrowFileError(errno, "read", path_);
    if (count > 0) done += static_cast<size_t>(count);
  }
  bytes.resize(done);
  return bytes;
}

void LocalFile::ReadAt(size_t offset, std::span<char> target) const {
  for (size_t done = 0; done < target.size();) {
    const ssize_t count =
        ::pread(descriptor_, target.data() + done, target.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) ThrowFileError(count < 0 ? errno : EIO, "read", path_);
    done += count;
  }
}

SharedBytes LocalFile::Map(size_t size) const {
  void* address = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor_, 0);
  if (address == MAP_FAILED) ThrowFileError(errno, "map", path_);
  std::shared_ptr<void> owner(address, [size](void* mapping) { munmap(mapping, size); });
  struct stat mapped{};
  if (fstat(descriptor_, &mapped) != 0) ThrowFileError(errno, "measure", path_);
  return {
      {static_cast<const char*>(address), size}, std::move(owner), [path = path_.string(), stamp = StampOf(mapped)] {
        struct stat now{};
        return stat(path.c_str(), &now) != 0 || StampOf(now) != stamp;
      }};
}

void LocalFile::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) ThrowFileError(errno, "write", path_);
    if (count > 0) bytes.remove_prefix(static_cast<size_t>(count));
  }
}

void LocalFile::WriteAt(size_t offset, std::string_view bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) ThrowFileError(errno, "write", path_);
    if (count > 0) done += static_cast<size_t>(count);
  }
}

void LocalFile::Truncate(size_t size) {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0) ThrowFileError(errno, "truncate", path_);
}

void LocalFile::SyncData() {
  if (fdatasync(descriptor_) != 0) ThrowFileError(errno, "sync", path_);
}

void LocalFile::Sync() {
  if (fsync(descriptor_) != 0) ThrowFileError(errno, "sync", path_);
}

}  // namespace fulmar::store
