#include "table/write_log.h"

#include <fcntl.h>

#include <algorithm>
#include <charconv>
#include <random>

#include "base/error.h"
#include "base/log.h"
#include "store/local_store.h"
#include "table/log_file.h"

namespace fulmar::table {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kFileBytes = uint64_t{8} << 20;
// A small record is followed by zeroes up to a multiple of this. The next ones then overwrite those, and their syncs
// don't have to record a new size.
constexpr uint64_t kZeroedBytes = uint64_t{128} << 10;

std::vector<LogSequence> ListFiles(const fs::path& folder) {
  std::vector<LogSequence> firsts;
  for (const std::string& name : store::LocalStore(folder).List("")) {
    LogSequence first = 0;
    const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), first);
    if (error == std::errc() && std::string_view(end) == ".log") firsts.push_back(first);
  }
  std::ranges::sort(firsts);
  return firsts;
}

}  // namespace

WriteLog::WriteLog(fs::path folder, LogSequence start, LogSequence end, const Visit& visit)
    : folder_(std::move(folder)) {
  Contents contents = Read(start, end, visit);
  files_ = std::move(contents.files);
  last_ = contents.last;
  Trim(start);
  if (files_.empty()) return;
  // What a killed process wrote may be only in memory, and nothing may build on it until it is on disk.
  open_.emplace(PathOf(files_.back()), O_WRONLY);
  needs_repair_ = true;
  Repair();
}

WriteLog::Contents WriteLog::Read(LogSequence start, LogSequence end, const Visit& visit) const {
  Contents contents{.last = start - 1};
  const auto require_through = [&](LogSequence last) {
    if (contents.last >= last) return;
    throw Error(sqlstate::kCorruptData, "the log in {} is damaged or incomplete: records {} to {} are missing",
                folder_.string(), contents.last + 1, last);
  };
  const std::vector<LogSequence> firsts = ListFiles(folder_);
  for (size_t index = 0; index < firsts.size(); ++index) {
    File& file = contents.files.emplace_back(firsts[index]);
    if (index + 1 < firsts.size() && firsts[index + 1] <= start) continue;
    require_through(file.first - 1);
    store::LocalFile stored(PathOf(file), O_RDONLY);
    const std::string bytes = stored.Read(stored.Size());
    log_file::Reader reader(PathOf(file).string(), bytes);
    for (LogSequence next = file.first; const auto record = reader.Next(next); ++next) {
      if (next <= contents.last) continue;
      visit(next, *record);
      contents.last = next;
    }
    file.bytes = reader.Offset();
    file.salt = reader.HasHeader() ? reader.Salt() : std::random_device()();
  }
  require_through(end);
  return contents;
}

uint64_t WriteLog::Bytes() const {
  uint64_t bytes = 0;
  for (const File& file : files_) bytes += file.bytes;
  return bytes;
}

void WriteLog::Append(std::string_view record) {
  Repair();
  if (!open_ || files_.back().bytes >= kFileBytes) StartFile();
  File& file = files_.back();
  std::string bytes;
  log_file::AppendRecord(file.salt, last_ + 1, record, bytes);
  const uint64_t end = file.bytes + bytes.size();
  if (end > open_bytes_ && bytes.size() < kZeroedBytes / 16)
    bytes.resize(bytes.size() + kZeroedBytes - end % kZeroedBytes);
  needs_repair_ = true;
  try {
    open_->WriteAt(file.bytes, bytes);
    open_->SyncData();
  } catch (const Error&) {
    Repair();
    throw;
  }
  needs_repair_ = false;
  open_bytes_ = std::max(open_bytes_, file.bytes + bytes.size());
  file.bytes = end;
  ++last_;
}

void WriteLog::StartFile() {
  store::CreateFolders(folder_);
  const File file{.first = last_ + 1, .salt = std::random_device()()};
  open_.reset();
  open_.emplace(PathOf(file), O_WRONLY | O_CREAT);
  files_.push_back(file);
  needs_repair_ = true;
  Repair();
}

// Leaves the last file with a header, its good records and nothing else.
void WriteLog::Repair() {
  if (!needs_repair_ || !open_) return;
  File& file = files_.back();
  open_->Truncate(file.bytes);
  const std::string header = file.bytes == 0 ? log_file::Header(file.salt) : "";
  open_->WriteAt(0, header);
  open_->Sync();
  store::LocalFile(folder_, O_RDONLY | O_DIRECTORY).Sync();
  open_bytes_ = file.bytes += header.size();
  needs_repair_ = false;
}

void WriteLog::Trim(LogSequence start) {
  while (!files_.empty() && (files_.size() > 1 ? files_[1].first : last_ + 1) <= start && !needs_repair_) {
    std::error_code error;
    fs::remove(PathOf(files_.front()), error);
    if (error) Log(LogLevel::kWarning, "can't remove {}: {}", PathOf(files_.front()).string(), error.message());
    files_.pop_front();
  }
  if (files_.empty()) open_.reset();
}

void WriteLog::Verify(LogSequence start) const {
  Read(start, last_, [](LogSequence /*sequence*/, std::string_view /*record*/) {});
}

fs::path WriteLog::PathOf(const File& file) const { return folder_ / fmt::format("{:020}.log", file.first); }

}  // namespace fulmar::table
