// Names and folders. The bytes of files are in disk_bytes.cpp.

#include "store/disk/disk.h"

#include <dirent.h>
#include <fcntl.h>
#include <mntent.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>
#include <thread>

#include "store/disk/disk_status.h"
#include "store/errors.h"
#include "store/local_file.h"

namespace fulmar::store {
namespace {

constexpr size_t kPageEntries = 1000;
constexpr unsigned kRenameNoReplace = 1;

std::string NearestFolder(std::string path) {
  std::error_code unreadable;
  while (path != "/" && !std::filesystem::is_directory(path, unreadable)) path = std::string(ParentOf(path));
  return path;
}

int64_t TimeStepOf(const std::string& path) {
  struct statfs system{};
  if (statfs(NearestFolder(path).c_str(), &system) != 0) return 1;
  switch (static_cast<uint32_t>(system.f_type)) {
    case 0x4D44:  // FAT
      return 2'000'000'000;
    case 0x2011BAB0:  // exFAT
      return 10'000'000;
    case 0x5346544E:  // NTFS, by each of its drivers
    case 0x7366746E:
    case 0xFE534D42:  // SMB
    case 0xFF534D42:
      return 100;
    default:
      return 1;
  }
}

// Nothing if the entry is missing. `name` is relative to the open `folder`, whose path is for messages.
std::optional<FileStatus> StatAt(int folder, std::string_view folder_path, const std::string& name) {
  const auto fail = [&] { ThrowFileError(errno, "examine", std::filesystem::path(folder_path) / name); };
  struct stat found{};
  if (fstatat(folder, name.c_str(), &found, AT_SYMLINK_NOFOLLOW) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
    fail();
  }
  FileStatus status = StatusOf(found);
  status.name = NameOf(name);
  if (status.kind == FileKind::kLink) {
    std::array<char, PATH_MAX> target{};
    const ssize_t size = readlinkat(folder, name.c_str(), target.data(), target.size());
    if (size < 0) fail();
    status.link_target.assign(target.data(), size);
  }
  return status;
}

// In the order of their inodes, which is that of the disk. Empty at the end.
std::vector<std::pair<ino_t, std::string>> NextNames(DIR* stream, const std::string& folder) {
  std::vector<std::pair<ino_t, std::string>> names;
  while (names.size() < kPageEntries) {
    errno = 0;
    const dirent* entry = readdir(stream);
    if (entry == nullptr && errno != 0) ThrowFileError(errno, "list", folder);
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(entry->d_ino, name);
  }
  std::ranges::sort(names);
  return names;
}

// Lets the owner empty a folder that was copied read-only, and those in it. What stays closed fails its removal.
void OpenUp(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (!fs::is_directory(fs::symlink_status(folder, ignored))) return;
  fs::permissions(folder, fs::perms::owner_all, fs::perm_options::add, ignored);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) OpenUp(entry.path());
}

// The folders that other file systems are mounted on, under `folder`.
std::vector<std::string> MountsUnder(const std::string& folder) {
  std::vector<std::string> mounts;
  const std::unique_ptr<FILE, int (*)(FILE*)> table(setmntent("/proc/self/mounts", "re"), endmntent);
  mntent entry{};
  std::array<char, 2 * PATH_MAX> text{};
  while (table && getmntent_r(table.get(), &entry, text.data(), text.size()) != nullptr) {
    std::error_code unreadable;
    if (entry.mnt_dir != folder && IsWithin(entry.mnt_dir, folder) && access(entry.mnt_dir, R_OK | W_OK) == 0 &&
        std::filesystem::is_directory(entry.mnt_dir, unreadable)) {
      mounts.emplace_back(entry.mnt_dir);
    }
  }
  return mounts;
}

}  // namespace

Disk::Disk(const std::string& path) {
  can_.has_folders = true;
  can_.has_links = true;
  can_.needs_sync = true;
  can_.time_step_ns = TimeStepOf(path);
  can_.preferred_threads = std::clamp(2 * std::thread::hardware_concurrency(), 4U, 16U);
}

std::string Disk::Canonical(const std::string& path) {
  std::error_code failure;
  const std::filesystem::path canonical = std::filesystem::weakly_canonical(path, failure);
  if (failure) ThrowFileError(failure.value(), "resolve", path);
  return canonical.string();
}

std::optional<FileStatus> Disk::Stat(const std::string& path) { return StatAt(AT_FDCWD, "", path); }

void Disk::List(const std::string& folder, const PageHandler& handle) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
  if (!stream) ThrowFileError(errno, "list", folder);
  for (auto names = NextNames(stream.get(), folder); !names.empty(); names = NextNames(stream.get(), folder)) {
    std::vector<FileStatus> page;
    page.reserve(names.size());
    for (const auto& [inode, name] : names) {
      if (auto status = StatAt(dirfd(stream.get()), folder, name)) page.push_back(std::move(*status));
    }
    handle(page);
  }
}

void Disk::Sync(const std::string& path) {
  const std::string canonical = Canonical(path);
  std::vector<std::string> folders = MountsUnder(canonical);
  folders.push_back(NearestFolder(path));
  for (const std::string& folder : folders) {
    if (syncfs(LocalFile(folder, O_RDONLY | O_DIRECTORY).Descriptor()) != 0) ThrowFileError(errno, "sync", folder);
  }
}

void Disk::MakeFolder(const std::string& path) {
  if (mkdir(path.c_str(), 0777) == 0) return;
  std::error_code failure;
  std::filesystem::create_directories(path, failure);
  if (failure) ThrowFileError(failure.value(), "make the folder", path);
}

void Disk::MakeLink(const std::string& path, const std::string& target) {
  const std::string temporary = TemporaryPath(path);
  if (symlink(target.c_str(), temporary.c_str()) != 0) ThrowFileError(errno, "make the link", path);
  if (rename(temporary.c_str(), path.c_str()) == 0) return;
  const int failure = errno;
  unlink(temporary.c_str());
  ThrowFileError(failure, "make the link", path);
}

void Disk::Rename(const std::string& from, const std::string& to) {
  if (syscall(SYS_renameat2, AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), kRenameNoReplace) == 0) return;
  // NFS can't refuse to replace.
  if (errno == EINVAL) {
    if (Stat(to)) {
      errno = EEXIST;
    } else if (rename(from.c_str(), to.c_str()) == 0) {
      return;
    }
  }
  if (errno == EEXIST) throw Error(kFileExists, "{} exists already", to);
  ThrowFileError(errno, "rename", from);
}

void Disk::RemoveFiles(std::span<const std::string> paths) {
  for (const std::string& path : paths) {
    if (unlink(path.c_str()) != 0 && errno != ENOENT) ThrowFileError(errno, "remove", path);
  }
}

void Disk::RemoveFolder(const std::string& path) {
  std::error_code failure;
  std::filesystem::remove_all(path, failure);
  if (failure == std::errc::permission_denied) {
    OpenUp(path);
    std::filesystem::remove_all(path, failure);
  }
  if (failure) ThrowFileError(failure.value(), "remove", path);
}

void Disk::SetAttributes(const std::string& path, FileKind kind, const Attributes& attributes) {
  // A folder may be named through a link, as the root of a copy.
  ApplyAttributes(-1, kind == FileKind::kFolder ? JoinPath(path, "") : path, kind, attributes);
}

std::optional<FileStatus> StatThroughLinks(FileSystem& store, const std::string& path) {
  std::optional<FileStatus> status = store.Stat(path);
  if (!status || status->kind != FileKind::kLink || !store.Can().has_links) return status;
  struct stat found{};
  if (stat(path.c_str(), &found) != 0) {
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) return std::nullopt;
    ThrowFileError(errno, "follow the link", path);
  }
  status = StatusOf(found);
  status->name = NameOf(path);
  return status;
}

}  // namespace fulmar::store
