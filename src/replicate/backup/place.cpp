#include "replicate/backup/place.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "catalog/tablet_name.h"
#include "store/errors.h"

namespace fulmar::replicate::backup {
namespace {

constexpr const char* kOwnerFile = "fulmar-backups.json";
constexpr const char* kManifestFolder = "manifests";

std::string ManifestName(uint64_t number) { return fmt::format("{}/{}.manifest", kManifestFolder, number); }

bool IsTemporary(const store::FileStatus& entry) { return entry.name.starts_with(store::kTemporaryPrefix); }

std::string ReadOwner(const store::Store& files) {
  try {
    const auto fields = nlohmann::json::parse(files.Read(kOwnerFile).view);
    RequireKnownVersion(fields.at("version"), files.Location(kOwnerFile));
    return fields.at("database");
  } catch (const nlohmann::json::exception& error) {
    throw Error(sqlstate::kCorruptData, "{} is damaged: {}", files.Location(kOwnerFile), error.what());
  }
}

}  // namespace

store::Url Place::UrlOf(const std::string& name) const {
  return {root_.scheme, root_.authority, name.empty() ? root_.path : store::JoinPath(root_.path, name)};
}

std::vector<store::FileStatus> Place::Entries(const std::string& folder) const {
  store::FileSystem& store = transfers_.StoreOf(root_);
  const std::string path = UrlOf(folder).path;
  if (store.Can().has_folders && !store.Stat(path)) return {};
  return copy::ListWhole(store, path);
}

// Pruning removes what no backup needs, so a place must hold nothing else.
void Place::Claim(const std::string& database) {
  std::vector<store::FileStatus> entries = Entries("");
  std::erase_if(entries, [](const auto& entry) { return IsTemporary(entry) || entry.name == kLostAndFound; });
  if (entries.empty()) {
    files_.Write(kOwnerFile, nlohmann::json{{"version", kBackupVersion}, {"database", database}}.dump(2) + '\n');
  } else if (std::ranges::count(entries, kOwnerFile, &store::FileStatus::name) == 0) {
    throw Error(sqlstate::kInUse, "{} is not empty, and is not a place of backups: it has no {}", Text(), kOwnerFile);
  } else if (ReadOwner(files_) != database) {
    throw Error(sqlstate::kInUse, "{} holds the backups of another database; back this one up to a new place", Text());
  }
}

std::vector<uint64_t> Place::Numbers() const {
  std::vector<uint64_t> numbers;
  for (const store::FileStatus& entry : Entries(kManifestFolder)) {
    uint64_t number = 0;
    std::from_chars(entry.name.data(), entry.name.data() + entry.name.size(), number);
    if (store::NameOf(ManifestName(number)) == entry.name) numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

Manifest Place::Read(uint64_t number) const {
  return DecodeManifest(files_.Read(ManifestName(number)).view, files_.Location(ManifestName(number)));
}

std::optional<Manifest> Place::ReadUnlessDamaged(uint64_t number) const {
  try {
    return Read(number);
  } catch (const Error& error) {
    if (error.State() != sqlstate::kCorruptData && error.State() != store::kChecksumMismatch) throw;
    Log(LogLevel::kWarning, "backup {} can't be restored: {}", number, error.what());
    return std::nullopt;
  }
}

void Place::Add(uint64_t number, const Manifest& manifest) {
  try {
    files_.Write(ManifestName(number), EncodeManifest(manifest));
    if (std::ranges::none_of(Numbers(), [&](uint64_t other) { return other > number; })) return;
    // The number may have been free only because another backup had it and was pruned, with this one's tablets.
    RemoveBackups({&number, 1});
  } catch (const Error& error) {
    if (error.State() != store::kFileExists) throw;
  }
  throw Error(sqlstate::kConflict, "another backup to {} has finished first; try again", Text());
}

void Place::RemoveBackups(std::span<const uint64_t> numbers) {
  std::vector<std::string> names(numbers.size());
  std::ranges::transform(numbers, names.begin(), ManifestName);
  Remove(names);
}

std::map<std::string, uint64_t> Place::Tablets() const {
  std::map<std::string, uint64_t> sizes;
  for (const store::FileStatus& entry : Entries(catalog::kTabletFolder)) {
    // Not those of a database that has been put here by mistake.
    const bool is_own = entry.name.ends_with(".tablet") && !catalog::CommitSeenBy(entry.name);
    if (entry.kind != store::FileKind::kFile || !(is_own || IsTemporary(entry))) continue;
    sizes.emplace(fmt::format("{}/{}", catalog::kTabletFolder, entry.name), entry.size);
  }
  return sizes;
}

void Place::Remove(const std::vector<std::string>& names) {
  if (names.empty()) return;
  std::vector<std::string> paths(names.size());
  std::ranges::transform(names, paths.begin(), [&](const std::string& name) { return UrlOf(name).path; });
  transfers_.StoreOf(root_).RemoveFiles(paths);
  transfers_.StoreOf(root_).Sync(root_.path);
}

}  // namespace fulmar::replicate::backup
