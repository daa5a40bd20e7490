#include "store/storage/cached_store.h"

#include <fcntl.h>

#include <algorithm>
#include <chrono>

#include "base/error.h"
#include "base/log.h"
#include "store/local_file.h"

namespace fulmar::store {
namespace {

namespace fs = std::filesystem;

constexpr const char* kUnfinished = ".unfinished";
// Making room means sorting all copies, so a little more is freed than is needed.
constexpr uint64_t kSlackShare = 32;

int64_t Now() { return fs::file_time_type::clock::now().time_since_epoch().count(); }

}  // namespace

CachedStore::CachedStore(std::shared_ptr<Store> origin, const fs::path& folder, uint64_t most_bytes)
    : origin_(std::move(origin)), folder_(fs::absolute(folder)), local_(folder), most_bytes_(most_bytes) {
  CreateFolders(folder_);
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder_)) {
    if (entry.path().extension() == kUnfinished) {
      fs::remove(entry.path());
    } else if (entry.is_regular_file()) {
      const auto copy = std::make_shared<Copy>(entry.file_size(), entry.last_write_time().time_since_epoch().count());
      copies_.emplace(entry.path().lexically_relative(folder_), copy);
      bytes_ += copy->size;
    }
  }
  MakeRoom(0);
}

void CachedStore::Write(const std::string& name, std::string_view bytes) {
  origin_->Write(name, bytes);
  const std::scoped_lock turn(TurnFor(name));
  Keep(name, bytes);
}

SharedBytes CachedStore::Read(const std::string& name) const {
  if (std::optional<SharedBytes> copy = ReadCopy(name)) return std::move(*copy);
  const std::scoped_lock turn(TurnFor(name));
  if (std::optional<SharedBytes> copy = ReadCopy(name)) return std::move(*copy);
  SharedBytes bytes = origin_->Read(name);
  Keep(name, bytes.view);
  // With no copy on disk, those who keep files open must not gather them in memory.
  bytes.is_stale = [] { return true; };
  return ReadCopy(name).value_or(std::move(bytes));
}

SharedBytes CachedStore::ReadOriginal(const std::string& name) const {
  SharedBytes original = origin_->Read(name);
  const std::optional<SharedBytes> copy = ReadCopy(name);
  if (copy && copy->view != original.view) {
    Log(LogLevel::kWarning, "the cached copy of {} differs from it", Location(name));
    Discard(name);
  }
  return original;
}

void CachedStore::Remove(const std::string& name) {
  Discard(name);
  origin_->Remove(name);
}

std::mutex& CachedStore::TurnFor(const std::string& name) const {
  return turns_[std::hash<std::string>()(name) % turns_.size()];
}

std::optional<SharedBytes> CachedStore::ReadCopy(const std::string& name) const {
  std::shared_ptr<Copy> copy;
  {
    const std::scoped_lock lock(mutex_);
    const auto found = copies_.find(name);
    if (found == copies_.end()) return std::nullopt;
    copy = found->second;
  }
  try {
    SharedBytes bytes = local_.Read(name);
    copy->used_at = Now();
    // Those who keep a file open ask this before each use.
    bytes.is_stale = [copy, is_stale = std::move(bytes.is_stale)] {
      copy->used_at.store(Now(), std::memory_order_relaxed);
      return is_stale();
    };
    return bytes;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void CachedStore::Keep(const std::string& name, std::string_view bytes) const {
  Discard(name);
  const fs::path unfinished = folder_ / (name + kUnfinished);
  MakeRoom(bytes.size());
  try {
    fs::create_directories(unfinished.parent_path());
    LocalFile file(unfinished, O_WRONLY | O_CREAT | O_TRUNC);
    file.Write(bytes);
    // After a power cut, a copy that has its name must be whole.
    file.SyncData();
    const std::scoped_lock lock(mutex_);
    fs::rename(unfinished, folder_ / name);
    copies_.emplace(name, std::make_shared<Copy>(bytes.size(), Now()));
    is_failing_ = false;
  } catch (const std::runtime_error& error) {
    if (!is_failing_.exchange(true)) Log(LogLevel::kWarning, "tablets are not being cached: {}", error.what());
    std::error_code ignored;
    fs::remove(unfinished, ignored);
    const std::scoped_lock lock(mutex_);
    bytes_ -= bytes.size();
  }
}

// Counts `bytes` as taken.
void CachedStore::MakeRoom(uint64_t bytes) const {
  std::vector<std::pair<int64_t, std::string>> by_age;
  {
    const std::scoped_lock lock(mutex_);
    bytes_ += bytes;
    if (bytes_ <= most_bytes_) return;
    by_age.reserve(copies_.size());
    for (const auto& [name, copy] : copies_) by_age.emplace_back(copy->used_at.load(), name);
  }
  std::ranges::sort(by_age);
  for (const auto& [used_at, name] : by_age) {
    Discard(name);
    const std::scoped_lock lock(mutex_);
    if (bytes_ <= most_bytes_ - (most_bytes_ / kSlackShare)) return;
  }
}

void CachedStore::Discard(const std::string& name) const {
  {
    const std::scoped_lock lock(mutex_);
    const auto node = copies_.extract(name);
    if (!node) return;
    bytes_ -= node.mapped()->size;
    std::error_code ignored;
    fs::remove(folder_ / name, ignored);
  }
  on_eviction_(name);
}

}  // namespace fulmar::store
