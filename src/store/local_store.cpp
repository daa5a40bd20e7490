#include "store/local_store.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "store/disk/direct_file.h"

namespace fulmar::store {

namespace fs = std::filesystem;

LocalStore::LocalStore(const fs::path& root) : root_(fs::absolute(root)) {}

void LocalStore::Write(const std::string& name, std::string_view bytes) {
  Create(name, [&](LocalFile& file, const fs::path& /*path*/) { file.Write(bytes); });
}

void LocalStore::WriteCold(const std::string& name, std::string_view bytes) {
  constexpr size_t kSmallestUncachedBytes = size_t{16} << 20;
  if (bytes.size() < kSmallestUncachedBytes || access(PathOf(name).c_str(), F_OK) == 0) {
    return Store::WriteCold(name, bytes);
  }
  Create(name, [&](LocalFile& file, const fs::path& path) {
    const std::unique_ptr<DirectFile> direct = DirectFile::Open(path);
    size_t offset = 0;
    for (; direct && bytes.size() - offset >= DirectFile::kPieceBytes; offset += DirectFile::kPieceBytes) {
      bytes.copy(direct->Buffer().data(), DirectFile::kPieceBytes, offset);
      direct->Write(offset);
    }
    file.WriteAt(offset, bytes.substr(offset));
  });
}

void LocalStore::Create(const std::string& name, const std::function<void(LocalFile&, const fs::path&)>& fill) {
  const fs::path path = PathOf(name);
  {
    const std::lock_guard lock(folders_mutex_);
    CreateFolders(path.parent_path());
  }
  LocalFile file(path, O_WRONLY | O_CREAT | O_EXCL);
  try {
    fill(file, path);
    file.Sync();
    LocalFile(path.parent_path(), O_RDONLY | O_DIRECTORY).Sync();
  } catch (...) {
    unlink(path.c_str());
    throw;
  }
}

SharedBytes LocalStore::Read(const std::string& name) const {
  LocalFile file(PathOf(name), O_RDONLY);
  const size_t size = file.Size();
  return size <= kLargestCopiedBytes ? SharedBytes::Own(file.Read(size)) : file.Map(size);
}

std::vector<std::string> LocalStore::List(const std::string& folder) const {
  const fs::path path = PathOf(folder);
  std::vector<std::string> names;
  try {
    if (!fs::exists(path)) return names;
    for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
      if (entry.is_regular_file()) names.push_back((folder / entry.path().filename()).string());
    }
  } catch (const fs::filesystem_error& error) {
    ThrowFileError(error.code().value(), "list", path);
  }
  return names;
}

void LocalStore::Remove(const std::string& name) {
  const fs::path path = PathOf(name);
  if (unlink(path.c_str()) != 0 && errno != ENOENT) ThrowFileError(errno, "remove", path);
}

std::string LocalStore::Location(const std::string& name) const { return (root_ / name).lexically_normal().string(); }

fs::path LocalStore::PathOf(const std::string& name) const {
  const fs::path relative(name);
  if (relative.is_absolute() || std::ranges::find(relative, fs::path("..")) != relative.end()) {
    throw Error(sqlstate::kBadParameter, "the file name \"{}\" leads out of {}", name, root_.string());
  }
  return root_ / relative;
}

}  // namespace fulmar::store
