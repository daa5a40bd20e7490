#include "store/storage/block_cache.h"

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <vector>

#include "base/log.h"
#include "store/local_file.h"

namespace fulmar::store {
namespace {

namespace fs = std::filesystem;

constexpr size_t kPrefetchThreads = 16;
// Neighbouring blocks are fetched in one request, up to so many.
constexpr size_t kMostBlocksInRequest = 64;
// Making room means sorting all copies, so a little more is freed than is needed.
constexpr uint64_t kSlackShare = 16;

int64_t Now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

}  // namespace

// The blocks of one remote file that are on disk. Its file is removed with it.
class BlockCache::Copy : public std::enable_shared_from_this<Copy> {
 public:
  Copy(BlockCache& cache, std::string own_name, FileStatus own_status)
      : name(std::move(own_name)),
        status(std::move(own_status)),
        path(cache.folder_ / std::to_string(cache.next_file_++)),
        cache_(cache),
        blocks_((status.size + kBlockBytes - 1) / kBlockBytes) {
    LocalFile(path, O_WRONLY | O_CREAT | O_EXCL).Truncate(status.size);
  }

  ~Copy() {
    cache_.counts_.disk_bytes -= disk_bytes;
    std::error_code ignored;
    fs::remove(path, ignored);
  }

  bool Has(size_t block) {
    const std::scoped_lock lock(mutex_);
    return blocks_[block] == State::kPresent;
  }

  void Need(size_t first, size_t end) {
    std::unique_lock lock(mutex_);
    MarkWanted(first, end);
    for (size_t block = first; block < end; ++block) {
      has_arrived_.wait(lock, [&] { return blocks_[block] != State::kFetching; });
      if (blocks_[block] != State::kPresent) FetchAround(block, lock);
    }
  }

  void Want(size_t first, size_t end) {
    const std::scoped_lock lock(mutex_);
    if (!MarkWanted(first, end)) return;
    for (size_t start = first; start < end; start += kMostBlocksInRequest) {
      cache_.prefetcher_.Run([copy = weak_from_this(), start, stop = std::min(end, start + kMostBlocksInRequest)] {
        if (const auto kept = copy.lock()) kept->Prefetch(start, stop);
      });
    }
  }

  const std::string name;
  const FileStatus status;
  const fs::path path;
  std::atomic<int64_t> used_at = Now();
  std::atomic<uint64_t> disk_bytes = 0;
  std::atomic<uint64_t> memory_bytes = 0;
  std::atomic<bool> is_forgotten = false;

 private:
  enum class State : uint8_t { kAbsent, kWanted, kFetching, kPresent };

  // Returns whether any was absent.
  bool MarkWanted(size_t first, size_t end) {
    const auto blocks = std::span(blocks_).subspan(first, end - first);
    const bool is_news = std::ranges::count(blocks, State::kAbsent) > 0;
    std::ranges::replace(blocks, State::kAbsent, State::kWanted);
    return is_news;
  }

  void Prefetch(size_t first, size_t end) {
    try {
      std::unique_lock lock(mutex_);
      for (size_t block = first; block < end; ++block) {
        if (blocks_[block] == State::kWanted) cache_.counts_.prefetched_bytes += FetchAround(block, lock);
      }
    } catch (const std::exception& error) {
      Log(LogLevel::kDebug, "a block was not prefetched: {}", error.what());
    }
  }

  // Takes the wanted blocks on both sides along. Returns the number of bytes.
  uint64_t FetchAround(size_t block, std::unique_lock<std::mutex>& lock) {
    size_t first = block;
    size_t end = block + 1;
    while (end < blocks_.size() && blocks_[end] == State::kWanted && end - first < kMostBlocksInRequest) ++end;
    while (first > 0 && blocks_[first - 1] == State::kWanted && end - first < kMostBlocksInRequest) --first;
    const auto blocks = std::span(blocks_).subspan(first, end - first);
    const uint64_t size = std::min<uint64_t>(end * kBlockBytes, status.size) - first * kBlockBytes;
    const auto finish = [&](State state) {
      lock.lock();
      std::ranges::fill(blocks, state);
      has_arrived_.notify_all();
    };
    std::ranges::fill(blocks, State::kFetching);
    lock.unlock();
    try {
      Fetch(first * kBlockBytes, size);
    } catch (...) {
      finish(State::kAbsent);
      throw;
    }
    finish(State::kPresent);
    return size;
  }

  void Fetch(uint64_t offset, uint64_t size) {
    LocalFile(path, O_WRONLY).WriteAt(offset, cache_.origin_->ReadRange(name, status, offset, size));
    ++cache_.counts_.requests;
    cache_.counts_.fetched_bytes += size;
    cache_.counts_.disk_bytes += size;
    disk_bytes += size;
  }

  BlockCache& cache_;
  std::mutex mutex_;
  std::condition_variable has_arrived_;
  std::vector<State> blocks_;
};

// One opening of a copy. The blocks that it has touched count as memory.
class BlockCache::Mapping final : public ByteSupply {
 public:
  Mapping(std::shared_ptr<BlockCache> cache, std::shared_ptr<Copy> copy)
      : cache_(std::move(cache)),
        copy_(std::move(copy)),
        bytes_(LocalFile(copy_->path, O_RDONLY).Map(copy_->status.size)),
        is_touched_((copy_->status.size + kBlockBytes - 1) / kBlockBytes) {}

  ~Mapping() override {
    copy_->memory_bytes -= touched_bytes_;
    cache_->counts_.memory_bytes -= touched_bytes_;
  }

  std::string_view View() const { return bytes_.view; }

  bool IsStale() const {
    copy_->used_at.store(Now(), std::memory_order_relaxed);
    return copy_->is_forgotten;
  }

  void Need(size_t offset, size_t size) override {
    const auto [first, end] = Touch(offset, size);
    try {
      copy_->Need(first, end);
    } catch (...) {
      // The file may have been deleted from the disk, or written anew in the store.
      Distrust();
      throw;
    }
    cache_->MakeRoom();
  }

  void Want(size_t offset, size_t size) override {
    const auto [first, end] = Touch(offset, size);
    copy_->Want(first, end);
  }

  void Distrust() override { cache_->Discard(copy_->name); }
  void CountColumn(bool was_open) override { cache_->counts_.memory.Count(was_open); }

 private:
  // Returns the blocks of the range.
  std::pair<size_t, size_t> Touch(size_t offset, size_t size) {
    const size_t first = offset / kBlockBytes;
    const size_t end = size == 0 ? first : (offset + size - 1) / kBlockBytes + 1;
    for (size_t block = first; block < end; ++block) {
      if (is_touched_[block].exchange(true)) continue;
      cache_->counts_.disk.Count(copy_->Has(block));
      const uint64_t bytes = std::min<uint64_t>(kBlockBytes, copy_->status.size - block * kBlockBytes);
      for (auto* total : {&touched_bytes_, &copy_->memory_bytes, &cache_->counts_.memory_bytes}) *total += bytes;
    }
    return {first, end};
  }

  const std::shared_ptr<BlockCache> cache_;
  const std::shared_ptr<Copy> copy_;
  const SharedBytes bytes_;
  std::vector<std::atomic<bool>> is_touched_;
  std::atomic<uint64_t> touched_bytes_ = 0;
};

BlockCache::BlockCache(std::shared_ptr<RemoteStore> origin, const fs::path& folder, BlockCacheLimits limits)
    : origin_(std::move(origin)),
      folder_(fs::absolute(folder)),
      limits_(limits),
      prefetcher_(Priority::kNormal, kPrefetchThreads) {
  fs::remove_all(folder_);
  CreateFolders(folder_);
}

// The prefetches that still wait then find nothing to do.
BlockCache::~BlockCache() { copies_.clear(); }

SharedBytes BlockCache::Open(const std::string& name) {
  FileStatus status = HandleOf(name);
  if (status.size == 0) return {};
  std::unique_lock lock(mutex_);
  if (!copies_.contains(name)) copies_.emplace(name, std::make_shared<Copy>(*this, name, std::move(status)));
  std::shared_ptr<Copy> copy = copies_.at(name);
  lock.unlock();
  copy->used_at = Now();
  const auto mapping = std::make_shared<Mapping>(shared_from_this(), std::move(copy));
  return {mapping->View(), mapping, [open = mapping.get()] { return open->IsStale(); }, mapping.get()};
}

FileStatus BlockCache::HandleOf(const std::string& name) {
  std::unique_lock lock(mutex_);
  const auto found = handles_by_name_.find(name);
  counts_.handles.Count(found != handles_by_name_.end());
  if (found != handles_by_name_.end()) {
    handles_.splice(handles_.begin(), handles_, found->second);
    return handles_.front().second;
  }
  lock.unlock();
  FileStatus status = origin_->Status(name);
  lock.lock();
  if (handles_by_name_.contains(name)) return status;
  handles_by_name_.emplace(name, handles_.emplace(handles_.begin(), name, status));
  if (handles_.size() > limits_.handles) {
    handles_by_name_.erase(handles_.back().first);
    handles_.pop_back();
  }
  return status;
}

void BlockCache::Discard(const std::string& name) {
  std::unique_lock lock(mutex_);
  if (const auto handle = handles_by_name_.extract(name)) handles_.erase(handle.mapped());
  const auto copy = copies_.extract(name);
  lock.unlock();
  if (copy) copy.mapped()->is_forgotten = true;
}

void BlockCache::Forget(const Copy& copy) {
  std::unique_lock lock(mutex_);
  const auto forgotten = copies_.extract(copy.name);
  lock.unlock();
  if (forgotten) forgotten.mapped()->is_forgotten = true;
}

// What a query is reading stays until it lets go, so the totals fall only later.
void BlockCache::MakeRoom() {
  if (counts_.disk_bytes <= limits_.disk_bytes && counts_.memory_bytes <= limits_.memory_bytes) return;
  const std::unique_lock turn(making_room_, std::try_to_lock);
  if (!turn) return;
  std::vector<std::pair<int64_t, std::shared_ptr<Copy>>> by_age;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [name, copy] : copies_) by_age.emplace_back(copy->used_at.load(), copy);
  }
  std::ranges::sort(by_age, std::greater());
  uint64_t disk = 0;
  uint64_t memory = 0;
  const auto exceeds = [](uint64_t bytes, uint64_t limit) { return bytes > limit - limit / kSlackShare; };
  for (const auto& [used_at, copy] : by_age) {
    const bool leaves_disk = exceeds(disk += copy->disk_bytes, limits_.disk_bytes);
    const bool leaves_memory = exceeds(memory += copy->memory_bytes, limits_.memory_bytes);
    if (copy == by_age.front().second) continue;
    if (leaves_disk) Forget(*copy);
    if (copy->memory_bytes > 0 && (leaves_disk || leaves_memory)) close_(copy->name);
  }
}

}  // namespace fulmar::store
