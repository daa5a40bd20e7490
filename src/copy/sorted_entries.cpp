#include "copy/sorted_entries.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "copy/status_codec.h"
#include "store/file_system.h"

namespace fulmar::copy {
namespace {

constexpr size_t kBlockBytes = 4096;

std::unique_ptr<store::LocalFile> MakeNamelessFile() {
  const std::string path = store::TemporaryPath((std::filesystem::temp_directory_path() / "listing").string());
  auto file = std::make_unique<store::LocalFile>(path, O_RDWR | O_CREAT | O_EXCL);
  unlink(path.c_str());
  return file;
}

}  // namespace

bool Precedes(const store::FileStatus& left, const store::FileStatus& right) {
  return std::tie(left.name, left.kind) < std::tie(right.name, right.kind);
}

void SortedEntries::Add(store::FileStatus entry) {
  if (held_.size() == run_entries_) Spill();
  held_.push_back(std::move(entry));
}

void SortedEntries::Sort() {
  order_.clear();
  for (store::FileStatus& entry : held_) order_.push_back(&entry);
  std::ranges::sort(order_, [](const auto* left, const auto* right) { return Precedes(*right, *left); });
}

void SortedEntries::Spill() {
  if (!file_) file_ = MakeNamelessFile();
  Sort();
  Run& run = runs_.emplace_back(file_size_);
  std::string bytes;
  for (size_t block_start = 0; !order_.empty();) {
    PutStatus(*order_.back(), bytes);
    order_.pop_back();
    if (order_.empty() || bytes.size() - block_start >= kBlockBytes) {
      run.block_sizes.push_back(bytes.size() - block_start);
      block_start = bytes.size();
    }
  }
  file_->WriteAt(file_size_, bytes);
  file_size_ += bytes.size();
  held_.clear();
}

bool SortedEntries::Refill(Run& run) {
  if (run.block_sizes.empty()) return false;
  lseek(file_->Descriptor(), static_cast<off_t>(run.offset), SEEK_SET);
  const std::string block = file_->Read(run.block_sizes.front());
  if (block.size() != run.block_sizes.front()) throw Error(sqlstate::kIoError, "a listing in TMPDIR was cut short");
  run.offset += block.size();
  run.block_sizes.pop_front();
  for (ByteReader in(block); !in.AtEnd();) run.entries.push_back(ReadStatus(in));
  return true;
}

store::FileStatus* SortedEntries::Next() {
  const auto later = [](const Run* left, const Run* right) {
    return Precedes(right->entries.front(), left->entries.front());
  };
  if (!std::exchange(is_reading_, true)) {
    runs_.empty() ? Sort() : Spill();
    for (Run& run : runs_) {
      if (Refill(run)) heap_.push_back(&run);
    }
    std::ranges::make_heap(heap_, later);
  }
  if (!order_.empty()) {
    store::FileStatus* next = order_.back();
    order_.pop_back();
    return next;
  }
  if (heap_.empty()) return nullptr;
  std::ranges::pop_heap(heap_, later);
  Run& run = *heap_.back();
  current_ = std::move(run.entries.front());
  run.entries.pop_front();
  if (!run.entries.empty() || Refill(run)) {
    std::ranges::push_heap(heap_, later);
  } else {
    heap_.pop_back();
  }
  return &current_;
}

}  // namespace fulmar::copy
