#include "store/disk/disk_status.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <chrono>
#include <map>
#include <mutex>

#include "base/error.h"
#include "store/local_file.h"

namespace fulmar::store {
namespace {

constexpr int64_t kSecond = 1'000'000'000;
constexpr id_t kUnchanged = static_cast<id_t>(-1);

// Guards the C library's records of users and groups.
std::mutex accounts_mutex;

// An account with no name goes by its number.
const std::string& AccountName(id_t id, bool is_group) {
  thread_local std::map<std::pair<id_t, bool>, std::string> names;
  std::string& name = names[{id, is_group}];
  if (!name.empty()) return name;
  const std::scoped_lock lock(accounts_mutex);
  name = std::to_string(id);
  if (is_group) {
    if (const group* found = getgrgid(id)) name = found->gr_name;
  } else if (const passwd* found = getpwuid(id)) {
    name = found->pw_name;
  }
  return name;
}

id_t AccountId(const std::optional<std::string>& name, bool is_group, const std::string& path) {
  if (!name) return kUnchanged;
  const std::scoped_lock lock(accounts_mutex);
  if (is_group) {
    if (const group* found = getgrnam(name->c_str())) return found->gr_gid;
  } else if (const passwd* found = getpwnam(name->c_str())) {
    return found->pw_uid;
  }
  id_t id = 0;
  const auto [end, failure] = std::from_chars(name->data(), name->data() + name->size(), id);
  if (failure == std::errc() && end == name->data() + name->size()) return id;
  throw Error(sqlstate::kUndefinedObject, "can't give {} to {}: this machine has no such {}", path, *name,
              is_group ? "group" : "user");
}

// Unsigned, since a time past the year 2262 wraps around.
int64_t Nanoseconds(const timespec& time) {
  return static_cast<int64_t>((static_cast<uint64_t>(time.tv_sec) * kSecond) + time.tv_nsec);
}

timespec TimeOf(std::optional<int64_t> nanoseconds) {
  if (!nanoseconds) return {0, UTIME_OMIT};
  const int64_t fraction = ((*nanoseconds % kSecond) + kSecond) % kSecond;
  return {std::chrono::floor<std::chrono::seconds>(std::chrono::nanoseconds(*nanoseconds)).count(), fraction};
}

FileKind KindOf(mode_t mode) {
  if (S_ISREG(mode)) return FileKind::kFile;
  if (S_ISDIR(mode)) return FileKind::kFolder;
  return S_ISLNK(mode) ? FileKind::kLink : FileKind::kSpecial;
}

}  // namespace

std::string VersionOf(const struct stat& status) {
  const std::array<int64_t, 4> stamp{static_cast<int64_t>(status.st_ino), status.st_size, Nanoseconds(status.st_mtim),
                                     Nanoseconds(status.st_ctim)};
  const size_t hash = std::hash<std::string_view>()({reinterpret_cast<const char*>(stamp.data()), sizeof(stamp)});
  // Fifteen digits need no allocation.
  return fmt::format("{:x}", hash >> 4);
}

FileStatus StatusOf(const struct stat& status) {
  FileStatus result;
  result.kind = KindOf(status.st_mode);
  if (result.kind == FileKind::kFile) {
    result.size = status.st_size;
    result.version = VersionOf(status);
  }
  result.attributes.modified_ns = Nanoseconds(status.st_mtim);
  result.attributes.accessed_ns = Nanoseconds(status.st_atim);
  result.attributes.permissions = status.st_mode & ALLPERMS;
  result.attributes.owner = AccountName(status.st_uid, false);
  result.attributes.group = AccountName(status.st_gid, true);
  return result;
}

void ApplyAttributes(int descriptor, const std::string& path, FileKind kind, const Attributes& attributes) {
  const bool is_open = descriptor >= 0;
  // The owner goes first, since changing it clears some permissions.
  if (attributes.owner || attributes.group) {
    const uid_t owner = AccountId(attributes.owner, false, path);
    const gid_t group = AccountId(attributes.group, true, path);
    if ((is_open ? fchown(descriptor, owner, group) : lchown(path.c_str(), owner, group)) != 0) {
      ThrowFileError(errno, "set the owner of", path);
    }
  }
  if (attributes.permissions && kind != FileKind::kLink) {
    const mode_t mode = *attributes.permissions;
    struct stat now{};
    // Asking costs a fraction of changing, and a new file mostly has the right ones.
    const bool has_them = is_open && fstat(descriptor, &now) == 0 && (now.st_mode & ALLPERMS) == mode;
    if (!has_them && (is_open ? fchmod(descriptor, mode) : chmod(path.c_str(), mode)) != 0) {
      ThrowFileError(errno, "set the permissions of", path);
    }
  }
  if (attributes.modified_ns || attributes.accessed_ns) {
    const std::array times{TimeOf(attributes.accessed_ns), TimeOf(attributes.modified_ns)};
    if ((is_open ? futimens(descriptor, times.data())
                 : utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW)) != 0) {
      ThrowFileError(errno, "set the time of", path);
    }
  }
}

}  // namespace fulmar::store
