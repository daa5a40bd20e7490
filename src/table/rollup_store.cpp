#include "table/rollup_store.h"

#include <algorithm>
#include <random>

#include "base/error.h"
#include "catalog/change_codec.h"
#include "catalog/stored_tablets.h"
#include "format/hash.h"
#include "format/tablet_writer.h"

namespace fulmar::table {
namespace {

using catalog::TableSnapshot;
using catalog::TabletPosition;

constexpr const char* kTabletSuffix = ".tablet";
constexpr const char* kRecordSuffix = ".record";
constexpr catalog::TabletId kFirstMergedId = catalog::TabletId{1} << 63;

std::optional<catalog::TabletRecord> ReadRecord(const store::Store& store, const std::string& name) {
  auto added = catalog::DecodeChangeAs<catalog::TabletAdded>(store.Read(name).view);
  return added ? std::optional(std::move(added->tablet)) : std::nullopt;
}

}  // namespace

std::string RollupPrefix(catalog::TableId table, const std::string& rollup_id) {
  return fmt::format("{}/{}-{:016x}_", kRollupFolder, table, format::HashBytes(rollup_id));
}

std::map<std::string, std::set<std::string>> ListRollupFiles(const store::Store& store) {
  std::map<std::string, std::set<std::string>> files;
  for (const std::string& name : store.List(kRollupFolder)) {
    const bool is_ours =
        name.find('_') != std::string::npos && (name.ends_with(kTabletSuffix) || name.ends_with(kRecordSuffix));
    files[is_ours ? name.substr(0, name.find('_') + 1) : ""].insert(name);
  }
  return files;
}

RollupStore::RollupStore(std::shared_ptr<catalog::TabletFiles> files, std::string prefix,
                         catalog::TableDefinition layout, std::string signature)
    : files_(std::move(files)),
      prefix_(std::move(prefix)),
      signature_(std::move(signature)),
      parts_(std::make_shared<const RollupParts>(std::move(layout))) {}

std::string RollupStore::StemStart(const TableSnapshot& table, TabletPosition tablet) const {
  uint64_t hash = format::HashBytes(signature_ + table.Stored()->At(tablet).file->Name());
  table.Dead(tablet).ForEach([&](size_t row) { hash = format::HashInteger(static_cast<int64_t>(hash ^ row)); });
  return fmt::format("{}{}-{:016x}-", prefix_, table.Origin(tablet).tablet, hash);
}

void RollupStore::WriteTablet(const std::string& stem, std::vector<format::Column> groups, RollupPart& part) const {
  format::EncodedTablet tablet = format::EncodeTablet(Parts()->Groups().Definition().Layout(), std::move(groups));
  part.record.file = stem + kTabletSuffix;
  part.record.summary = std::move(tablet.summary);
  part.record.fingerprint = catalog::Fingerprint(tablet.bytes);
  files_->Store().Write(part.record.file, tablet.bytes);
  OwnTablet(part, /*is_live=*/false);
}

void RollupStore::OwnTablet(RollupPart& part, bool is_live) const {
  part.file = std::make_shared<catalog::TabletFile>(files_, part.record.file, part.record.fingerprint, is_live);
}

void RollupStore::Adopt(const TableSnapshot& table, std::set<std::string> names) {
  std::vector<Part> found;
  for (TabletPosition tablet = 0; tablet < table.StoredTabletCount() && !names.empty(); ++tablet) {
    const std::string start = StemStart(table, tablet);
    for (auto name = names.lower_bound(start); name != names.end() && name->starts_with(start); ++name) {
      auto record = name->ends_with(kRecordSuffix) ? ReadRecord(files_->Store(), *name) : std::nullopt;
      // A crash may bring back a record that was removed, without its tablet.
      if (!record || (!record->file.empty() && names.erase(record->file) == 0)) continue;
      const auto part = std::make_shared<RollupPart>(table.Dead(tablet), std::move(*record), nullptr, *name);
      if (!part->record.file.empty()) OwnTablet(*part, /*is_live=*/true);
      found.push_back(part);
      names.erase(name);
      break;
    }
  }
  for (const std::string& name : names) files_->Store().Remove(name);
  Replace({}, found);
}

void RollupStore::Put(const TableSnapshot& table, TabletPosition tablet, std::vector<format::Column> groups) {
  // The part that this replaces may have the same hash, and may still be read.
  const std::string stem = fmt::format("{}{:08x}", StemStart(table, tablet), std::random_device()());
  const auto part = std::make_shared<RollupPart>(table.Dead(tablet));
  part->record.id = table.Origin(tablet).tablet;
  if (groups.front().Rows() > 0) WriteTablet(stem, std::move(groups), *part);
  part->record_file = stem + kRecordSuffix;
  files_->Store().Write(part->record_file,
                        catalog::EncodeChange(catalog::TabletAdded{table.Definition().id, part->record}));
  if (part->file) part->file->SetLive(true);
  const Part old = Parts()->Find(part->record.id);
  Replace(old ? std::vector{old} : std::vector<Part>(), {part});
}

void RollupStore::PutMerged(std::vector<Part> sources, std::vector<format::Column> groups) {
  const auto part = std::make_shared<RollupPart>();
  part->record.id = kFirstMergedId + sources.front()->record.id;
  part->sources = std::move(sources);
  std::random_device random;
  WriteTablet(fmt::format("{}merged-{:08x}{:08x}", prefix_, random(), random()), std::move(groups), *part);
  Replace({}, {part});
}

void RollupStore::PutBuffered(const catalog::BufferSegment& segment, std::vector<format::Column> groups) {
  parts_ = Parts()->WithSegment(segment, std::move(groups));
}

void RollupStore::RemoveStaleBuffered(const TableSnapshot& table) { parts_ = Parts()->WithoutOtherSegments(table); }

void RollupStore::RemoveThoseWithoutTablet(const TableSnapshot& table) {
  RemoveStaleBuffered(table);
  std::vector<Part> parts = Parts()->All();
  std::erase_if(parts,
                [&](const Part& part) { return !part->sources.empty() || table.Stored()->Find(part->record.id); });
  Replace(parts, {});
}

void RollupStore::RemoveDamaged(const Pace& pace) {
  std::vector<Part> parts = Parts()->All();
  std::erase_if(parts, [&](const Part& part) {
    pace();
    return !FindDamage(*part);
  });
  Replace(parts, {});
}

std::vector<Problem> RollupStore::Check(const Pace& pace) const {
  std::vector<Problem> problems;
  for (const Part& part : Parts()->All()) {
    pace();
    if (auto damage = FindDamage(*part)) problems.push_back({"", part->record.file, std::move(*damage)});
  }
  return problems;
}

std::optional<std::string> RollupStore::FindDamage(const RollupPart& part) const {
  if (!part.file) return std::nullopt;
  try {
    CheckTablet(files_->Store().ReadOriginal(part.record.file), Parts()->Groups().Definition(), part.record);
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

void RollupStore::Replace(const std::vector<Part>& removed, const std::vector<Part>& added) {
  if (removed.empty() && added.empty()) return;
  parts_ = Parts()->Changed(removed, added);
  for (const Part& part : removed) {
    if (part->file) part->file->SetLive(false);
  }
  for (const Part& part : removed) {
    if (part->sources.empty()) files_->Store().Remove(part->record_file);
  }
}

}  // namespace fulmar::table
