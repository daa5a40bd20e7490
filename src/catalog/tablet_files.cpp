#include "catalog/tablet_files.h"

#include <crc32c/crc32c.h>

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "catalog/table_definition.h"
#include "catalog/tablet_name.h"
#include "format/key_search.h"
#include "format/tablet_reader.h"

namespace fulmar::catalog {

// A tablet ends with a checksum of all of its pages' checksums, so its last bytes stand for the whole.
uint32_t Fingerprint(std::string_view tablet) {
  constexpr size_t kTrailerBytes = 32;
  const size_t size = std::min(tablet.size(), kTrailerBytes);
  return crc32c::Crc32c(tablet.substr(tablet.size() - size));
}

TabletFiles::TabletFiles(std::shared_ptr<store::Store> store, size_t most_open)
    : store_(std::move(store)), most_open_(most_open) {
  store_->OnEviction([this](const std::string& name) { ForgetEvicted(name); });
}

TabletFiles::Reader TabletFiles::Find(const TabletFile& file) {
  const std::lock_guard lock(mutex_);
  const auto found = open_.find(&file);
  if (found == open_.end()) return nullptr;
  recency_.splice(recency_.begin(), recency_, found->second);
  return found->second->second;
}

// Here and in Forget, the reader that goes is unmapped after the mutex is released.
TabletFiles::Reader TabletFiles::Remember(const TabletFile& file, Reader reader) {
  Recency entry = {{&file, reader}};
  const std::lock_guard lock(mutex_);
  if (const auto [known, is_new] = open_.emplace(&file, entry.begin()); !is_new) return known->second->second;
  recency_.splice(recency_.begin(), entry);
  if (open_.size() > most_open_) {
    open_.erase(recency_.back().first);
    entry.splice(entry.begin(), recency_, std::prev(recency_.end()));
  }
  return reader;
}

void TabletFiles::Forget(const TabletFile& file) {
  Recency entry;
  const std::lock_guard lock(mutex_);
  if (const auto node = open_.extract(&file)) entry.splice(entry.begin(), recency_, node.mapped());
}

void TabletFiles::ForgetEvicted(const std::string& name) {
  Recency entry;
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(recency_, [&](const auto& open) { return open.first->Name() == name; });
  if (found == recency_.end()) return;
  open_.erase(found->first);
  entry.splice(entry.begin(), recency_, found);
}

void TabletFiles::SetLoose(const TabletFile& file, bool is_loose) {
  const std::optional<CommitNumber> seen = CommitSeenBy(file.Name());
  if (!seen || !file.Name().starts_with(kTabletFolder)) return;
  const std::lock_guard lock(mutex_);
  if (is_loose) {
    loose_.emplace(*seen, &file);
  } else {
    loose_.erase({*seen, &file});
  }
}

std::optional<uint64_t> TabletFiles::OldestLooseFile() const {
  const std::lock_guard lock(mutex_);
  return loose_.empty() ? std::nullopt : std::optional(loose_.begin()->first);
}

TabletFile::TabletFile(std::shared_ptr<TabletFiles> files, std::string name, uint32_t fingerprint, bool is_live)
    : files_(std::move(files)), name_(std::move(name)), fingerprint_(fingerprint), holders_(is_live ? 1 : 0) {
  if (!is_live) files_->SetLoose(*this, true);
}

TabletFile::TabletFile(std::string url, ExternalFile external)
    : name_(std::move(url)), external_(std::make_unique<ExternalFile>(std::move(external))), holders_(1) {}

TabletFile::~TabletFile() {
  if (external_) return;
  files_->Forget(*this);
  if (holders_ > 0) return;
  files_->SetLoose(*this, false);
  try {
    files_->Store().Remove(name_);
  } catch (const std::exception& error) {
    Log(LogLevel::kWarning, "{}; it will be removed when the database is next opened", error.what());
  }
}

void TabletFile::SetLive(bool is_live) {
  const int holders = holders_ += is_live ? 1 : -1;
  if (!external_) files_->SetLoose(*this, holders <= 0);
}

std::shared_ptr<const format::TabletReader> TabletFile::Open() const {
  if (external_)
    throw Error(sqlstate::kUnsupported, "this can't be done to an external table, such as that of {}", name_);
  if (auto reader = resident_.load()) return reader;
  auto reader = files_->Find(*this);
  const bool is_open = reader && !reader->IsStale();
  files_->open_hits_.Count(is_open);
  if (is_open) return reader;
  if (reader) files_->Forget(*this);
  reader = Checked(files_->Store().Open(name_));
  return reader->IsStale() ? reader : files_->Remember(*this, reader);
}

std::shared_ptr<const format::TabletReader> TabletFile::Checked(const SharedBytes& bytes) const {
  const std::string location = files_->Store().Location(name_);
  auto reader = std::make_shared<const format::TabletReader>(location, bytes);
  if (Fingerprint(bytes.view) != fingerprint_) {
    throw Error(sqlstate::kCorruptData, "{} is not the tablet that was committed under that name", location);
  }
  return reader;
}

bool TabletFile::Prepare(const TableDefinition& table) const {
  if (!table.primary_key.empty()) Keys(table);
  const std::scoped_lock lock(loading_mutex_);
  return !table.is_resident || CopyToMemory(table);
}

bool TabletFile::CopyToMemory(const TableDefinition& table) const {
  if (resident_.load() != nullptr) return true;
  const SharedBytes stored = files_->Store().Read(name_);
  const size_t index_bytes = table.primary_key.empty() ? 0 : Checked(stored)->Rows() * format::KeyIndex::kBytesPerRow;
  const auto size = static_cast<int64_t>(stored.view.size() + index_bytes);
  if (files_->resident_room_.fetch_sub(size) < size) {
    files_->resident_room_ += size;
    return false;
  }
  const std::shared_ptr<const std::string> copy(new std::string(stored.view),
                                                [files = files_, size](const auto* bytes) {
                                                  delete bytes;
                                                  files->resident_room_ += size;
                                                });
  auto reader = Checked({*copy, copy});
  reader->CheckPages();
  for (const ColumnDefinition& column : table.columns) reader->Column(column.id, column.backfill);
  resident_ = std::move(reader);
  files_->Forget(*this);
  return true;
}

const format::KeySearch& TabletFile::OpenKeys(const TableDefinition& table) const {
  const std::scoped_lock lock(loading_mutex_);
  if (keys_ == nullptr) {
    const bool is_resident = table.is_resident && CopyToMemory(table);
    keys_ = std::make_unique<const format::KeySearch>(Open(), table.primary_key, is_resident);
    published_keys_.store(keys_.get(), std::memory_order_release);
  }
  return *keys_;
}

}  // namespace fulmar::catalog
