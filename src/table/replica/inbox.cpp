#include "table/replica/inbox.h"

#include <set>
#include <vector>

#include "catalog/tablet_name.h"
#include "format/tablet_reader.h"
#include "store/store.h"

namespace fulmar::table::replica {

std::optional<std::string> Inbox::Expect(const Prepare::File& file) {
  const std::scoped_lock lock(mutex_);
  if (!entries_.contains(file.origin)) {
    const auto added = std::make_shared<Entry>();
    added->fingerprint = static_cast<uint32_t>(file.fingerprint);
    const auto name = [&](catalog::CommitNumber seen) { return catalog::ReplicaTabletName(seen, file.origin); };
    added->file = catalog_.NewFile(name, added->fingerprint);
    // A restart may have found the file of an earlier try, and taken it for an orphan.
    catalog_.Files().Store().CancelRemoval(added->file->Name());
    entries_.emplace(file.origin, added);
  }
  const std::shared_ptr<Entry>& entry = entries_.at(file.origin);
  entry->table = file.table;
  return entry->has_arrived ? std::nullopt : std::optional(catalog_.Files().Store().Location(entry->file->Name()));
}

std::string Inbox::PlaceProbe(const Name& table) {
  const std::string origin = catalog::OriginOfTablet(catalog::NewTabletName(0, 0));
  std::string location = Expect({table, origin}).value();
  catalog_.Files().Store().Write(Expected(origin)->file->Name(), "");
  return location;
}

std::shared_ptr<Inbox::Entry> Inbox::Expected(const std::string& origin) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = entries_.find(origin);
  if (entry == entries_.end()) throw Error(kNoSession, "the target does not expect this tablet");
  return entry->second;
}

void Inbox::Stage(const std::string& origin, std::string_view bytes) {
  const std::shared_ptr<Entry> entry = Expected(origin);
  const std::scoped_lock lock(entry->arriving);
  if (entry->has_arrived) return;
  const std::string description = fmt::format("the source's tablet *-{}.tablet", origin);
  format::TabletReader(description, {bytes}).CheckPages();
  if (catalog::Fingerprint(bytes) != entry->fingerprint) {
    throw Error(sqlstate::kCorruptData, "{} is not the one that was committed under that name", description);
  }
  catalog_.Files().Store().WriteCold(entry->file->Name(), bytes);
  entry->has_arrived = true;
}

void Inbox::Adopt(const std::string& origin) {
  const std::shared_ptr<Entry> entry = Expected(origin);
  const std::scoped_lock lock(entry->arriving);
  entry->file->Open()->CheckPages();
  entry->has_arrived = true;
}

std::shared_ptr<catalog::TabletFile> Inbox::Find(const std::string& origin) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = entries_.find(origin);
  return entry != entries_.end() && entry->second->has_arrived ? entry->second->file : nullptr;
}

void Inbox::Forget(std::span<const Name> tables) {
  const std::set<Name> names(tables.begin(), tables.end());
  // They outlive the lock, since letting go of one may remove its file.
  std::vector<std::shared_ptr<Entry>> forgotten;
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [&](const auto& entry) {
    if (names.contains(entry.second->table)) forgotten.push_back(entry.second);
    return names.contains(entry.second->table);
  });
}

void Inbox::ForgetAll() {
  std::map<std::string, std::shared_ptr<Entry>> forgotten;
  const std::scoped_lock lock(mutex_);
  forgotten.swap(entries_);
}

}  // namespace fulmar::table::replica
