// A library that tests preload into the server, between it and its data folder. It keeps a copy of what a power cut
// would leave, and injects faults. tests/e2e/support/faulty_disk.py drives it through the files in $FAULTY_DISK:
//
//   files/PATH          each file as of its last sync
//   folders/PATH/.list  each folder's names as of its last sync
//   full                while it exists, no file can grow
//   failing-syncs       while it exists, the syncs of paths that contain its text fail
//   kill                "COUNT TEXT": the process is killed at that many more operations on paths that contain TEXT

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace {

namespace fs = std::filesystem;

template <typename Function>
Function* Real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

class Disk {
 public:
  // Never destroyed, since other threads may write while the process exits.
  static Disk& Get() {
    static Disk& disk = *new Disk;
    return disk;
  }

  // Relative to the data folder. Nothing for any other file, this library's own among them.
  std::optional<fs::path> PathOf(int descriptor) const {
    std::error_code error;
    fs::path path = fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), error).lexically_relative(data_);
    if (path.empty() || *path.begin() == ".." || !fs::exists(data_ / path, error)) return std::nullopt;
    return path;
  }

  ssize_t Write(const fs::path& path, int descriptor, const void* bytes, size_t size, off_t offset) {
    const std::scoped_lock lock(mutex_);
    const off_t room = std::max<off_t>(SizeOf(descriptor) - offset, 0);
    if (static_cast<off_t>(size) > room && fs::exists(control_ / "full")) {
      errno = ENOSPC;
      if (room == 0) return -1;
      size = room;
    }
    const bool is_last = IsLastOperation(path);
    const ssize_t written = Real<decltype(pwrite)>("pwrite")(descriptor, bytes, is_last ? size / 2 : size, offset);
    if (is_last) raise(SIGKILL);
    if (written > 0) RangesOf(path).emplace_back(offset, written);
    return written;
  }

  int Sync(const fs::path& path) {
    const std::scoped_lock lock(mutex_);
    if (IsLastOperation(path)) raise(SIGKILL);
    std::string text;
    if (std::getline(std::ifstream(control_ / "failing-syncs"), text) &&
        path.string().find(text) != std::string::npos) {
      // Linux then takes the pages for clean, so a later sync succeeds without them.
      unsynced_[path].clear();
      errno = EIO;
      return -1;
    }
    fs::is_directory(data_ / path) ? SaveNames(path) : SaveBytes(path);
    return 0;
  }

  // What was synced under the old name is what the new one has.
  void Renamed(const fs::path& from, const fs::path& to) const {
    const fs::path copy = control_ / "files" / from.lexically_relative(data_);
    if (!from.string().starts_with(data_.string() + '/') || !fs::exists(copy)) return;
    fs::copy_file(copy, control_ / "files" / to.lexically_relative(data_), fs::copy_options::overwrite_existing);
  }

 private:
  using Ranges = std::vector<std::pair<off_t, ssize_t>>;

  static off_t SizeOf(int descriptor) {
    struct stat status{};
    fstat(descriptor, &status);
    return status.st_size;
  }

  bool IsLastOperation(const fs::path& path) {
    int count = 0;
    std::string text;
    return (std::ifstream(control_ / "kill") >> count >> text) && path.string().find(text) != std::string::npos &&
           ++operations_ >= count;
  }

  // What an earlier process wrote may be unsynced too.
  Ranges& RangesOf(const fs::path& path) {
    std::error_code error;
    const auto size = static_cast<ssize_t>(fs::file_size(data_ / path, error));
    return unsynced_.try_emplace(path, Ranges{{0, error ? 0 : size}}).first->second;
  }

  void SaveBytes(const fs::path& path) {
    const fs::path copy = control_ / "files" / path;
    std::ifstream source(data_ / path, std::ios::binary | std::ios::ate);
    if (!source) return;
    const std::streamoff size = source.tellg();
    fs::create_directories(copy.parent_path());
    std::ofstream(copy, std::ios::app).close();
    std::fstream target(copy, std::ios::binary | std::ios::in | std::ios::out);
    for (const auto& [offset, length] : std::exchange(RangesOf(path), {})) {
      std::string bytes(std::clamp<off_t>(size - offset, 0, length), '\0');
      source.seekg(offset).read(bytes.data(), std::ssize(bytes));
      target.seekp(offset).write(bytes.data(), std::ssize(bytes));
    }
    target.close();
    fs::resize_file(copy, size);
  }

  void SaveNames(const fs::path& path) const {
    const fs::path folder = control_ / "folders" / path;
    fs::create_directories(folder);
    std::ofstream list(folder / ".next");
    for (const auto& entry : fs::directory_iterator(data_ / path)) list << entry.path().filename().string() << '\n';
    list.close();
    fs::rename(folder / ".next", folder / ".list");
  }

  const fs::path control_ = std::getenv("FAULTY_DISK");
  const fs::path data_ = std::getenv("FAULTY_DISK_DATA");
  std::mutex mutex_;
  std::map<fs::path, Ranges> unsynced_;
  int operations_ = 0;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): the C library's.
extern "C" {

ssize_t pwrite(int descriptor, const void* bytes, size_t size, off_t offset) {
  const auto path = Disk::Get().PathOf(descriptor);
  return path ? Disk::Get().Write(*path, descriptor, bytes, size, offset)
              : Real<decltype(pwrite)>("pwrite")(descriptor, bytes, size, offset);
}

ssize_t pwrite64(int descriptor, const void* bytes, size_t size, off_t offset) {
  return pwrite(descriptor, bytes, size, offset);
}

ssize_t write(int descriptor, const void* bytes, size_t size) {
  if (!Disk::Get().PathOf(descriptor)) return Real<decltype(write)>("write")(descriptor, bytes, size);
  const ssize_t written = pwrite(descriptor, bytes, size, lseek(descriptor, 0, SEEK_CUR));
  if (written > 0) lseek(descriptor, written, SEEK_CUR);
  return written;
}

int fsync(int descriptor) {
  const auto path = Disk::Get().PathOf(descriptor);
  return path ? Disk::Get().Sync(*path) : Real<decltype(fsync)>("fsync")(descriptor);
}

int fdatasync(int descriptor) { return fsync(descriptor); }

int rename(const char* from, const char* to) noexcept {
  const int status = Real<int(const char*, const char*)>("rename")(from, to);
  if (status == 0) Disk::Get().Renamed(from, to);
  return status;
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
