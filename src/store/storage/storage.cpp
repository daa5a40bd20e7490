#include "store/storage/storage.h"

#include <fcntl.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/version.h"
#include "store/data_folder.h"
#include "store/folder_lock.h"
#include "store/local_file.h"
#include "store/local_store.h"
#include "store/replace_file.h"
#include "store/storage/cached_store.h"
#include "store/storage/remote_store.h"
#include "store/surroundings.h"

namespace fulmar::store {
namespace {

namespace fs = std::filesystem;

constexpr int kVersion = 1;
constexpr const char* kTieFile = "storage.json";         // In the data folder.
constexpr const char* kOwnerFile = "fulmar-owner.json";  // In the storage.
constexpr const char* kCacheFolder = "tablet-cache";
// Stands for the data folder in the file of a cluster's storage.
constexpr const char* kCluster = "the cluster";
constexpr uint64_t kDefaultCacheBytes = uint64_t{10} << 30;

// The content of both files. The storage's is as things were when it was claimed.
struct Tie {
  int version = kVersion;
  std::string id;
  std::string storage;
  std::string data;
  uint64_t cache_bytes = kDefaultCacheBytes;
  // The data folder's file is written before the storage's and again after, so that a crash leaves neither stranded.
  bool is_claimed = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tie, version, id, storage, data, cache_bytes, is_claimed)

std::string Encode(const Tie& tie) {
  return nlohmann::json(tie).dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

std::optional<Tie> ReadTie(const Store& store, const std::string& name) {
  try {
    const auto fields = nlohmann::json::parse(store.Read(name).view);
    if (const int version = fields.at("version"); version > kVersion) {
      throw Error(sqlstate::kUnsupported, "{} has version {}, but Fulmar {} reads only up to {}; use a newer Fulmar",
                  store.Location(name), version, Version(), kVersion);
    }
    return fields.get<Tie>();
  } catch (const nlohmann::json::exception& error) {
    throw Error(sqlstate::kCorruptData, "{} is damaged: {}", store.Location(name), error.what());
  } catch (const Error& error) {
    if (error.State() != sqlstate::kUndefinedFile) throw;
    return std::nullopt;
  }
}

std::optional<Tie> TieOf(const fs::path& data) { return ReadTie(LocalStore(data), kTieFile); }

void Save(const fs::path& data, const Tie& tie) { ReplaceFile(data / kTieFile, Encode(tie)); }

std::shared_ptr<Store> StoreAt(const Url& url) {
  if (url.scheme == "file") return std::make_shared<LocalStore>(url.path);
  return std::make_shared<RemoteStore>(url);
}

std::string Resolved(const Url& url) {
  return url.scheme == "file" ? fs::weakly_canonical(url.path).string() : ToString(url);
}

void RequireOwner(const Tie& tie, const std::optional<Tie>& owner) {
  if (!owner) {
    throw Error(sqlstate::kWrongState, "{} is not the storage of {} as that left it: it has no {}", tie.storage,
                tie.data, kOwnerFile);
  }
  if (owner->id == tie.id) return;
  if (owner->data == kCluster) throw Error(sqlstate::kInUse, "the storage {} belongs to another cluster", tie.storage);
  if (tie.data == kCluster) {
    throw Error(sqlstate::kInUse, "a cluster needs a storage of its own, and {} is that of the data folder made as {}",
                tie.storage, owner->data);
  }
  throw Error(sqlstate::kInUse, "the storage {} belongs to another data folder, which was made as {}", tie.storage,
              owner->data);
}

void RequireUnused(const Store& store, const std::string& url) {
  const auto is_of_database = [](const std::string& name) { return name == kCatalogFile || name == kTieFile; };
  if (std::ranges::any_of(store.List(""), is_of_database) || !store.List(kTabletFolder).empty()) {
    throw Error(sqlstate::kInUse, "the storage {} holds the files of another database", url);
  }
}

void Claim(const fs::path& data, Tie& tie) {
  const std::shared_ptr<Store> store = StoreAt(ParseUrl(tie.storage));
  if (const std::optional<Tie> owner = ReadTie(*store, kOwnerFile)) {
    RequireOwner(tie, owner);
  } else {
    RequireUnused(*store, tie.storage);
    Save(data, tie);
    store->Write(kOwnerFile, Encode(tie));
  }
  tie.is_claimed = true;
  Save(data, tie);
}

// A folder may be moved, but a copy beside its original would remove tablets that the original needs.
void FollowMove(const fs::path& data, Tie& tie) {
  const std::string place = fs::canonical(data);
  if (tie.data == place) return;
  std::error_code unknown;
  if (fs::exists(fs::path(tie.data) / kTieFile, unknown) && !fs::equivalent(tie.data, data, unknown) &&
      TieOf(tie.data).value_or(Tie()).id == tie.id) {
    throw Error(sqlstate::kInUse, "{} is a copy of the data folder {}, and the storage {} belongs to that one", place,
                tie.data, tie.storage);
  }
  tie.data = place;
  Save(data, tie);
}

void RefuseStorageAsData(const fs::path& data) {
  if (const std::optional<Tie> owner = ReadTie(LocalStore(data), kOwnerFile)) {
    throw Error(sqlstate::kInUse, "{} is not a data folder, but the storage of {}", data.string(), owner->data);
  }
}

void TieTo(const fs::path& data, const std::string& storage) {
  const std::string place = fs::canonical(data);
  std::optional<Tie> tie = TieOf(data);
  const bool is_tied = tie && tie->is_claimed;
  if (is_tied || fs::exists(data / kCatalogFile) || fs::exists(data / kTabletFolder)) {
    const std::string own = is_tied ? tie->storage : place;
    if (Resolved(ParseUrl(own)) == storage) return;
    throw Error(sqlstate::kWrongState, "the data folder {} keeps its tablets in {}, and can't be opened with {}", place,
                own, storage);
  }
  if (storage == place) return;
  if (IsWithin(storage, place)) {
    throw Error(sqlstate::kBadParameter, "the storage {} can't be inside the data folder {}", storage, place);
  }
  if (!tie) tie = {.id = RandomId()};
  tie->storage = storage;
  tie->data = place;
  Claim(data, *tie);
}

}  // namespace

void ChooseStorage(const fs::path& data, const std::optional<std::string>& url, std::optional<uint64_t> cache_bytes) {
  if (!url && !cache_bytes) return;
  const std::string storage = url ? Resolved(ParseUrl(*url)) : "";
  CreateFolders(data);
  RefuseStorageAsData(data);
  const FolderLock lock(data);
  if (url) TieTo(data, storage);
  if (std::optional<Tie> tie = TieOf(data); tie && cache_bytes && cache_bytes != tie->cache_bytes) {
    tie->cache_bytes = *cache_bytes;
    Save(data, *tie);
  }
}

void AbandonStorage(const fs::path& data) {
  const std::optional<Tie> tie = TieOf(data);
  if (!tie) return;
  const Url url = ParseUrl(tie->storage);
  if (ReadTie(*StoreAt(url), kOwnerFile).value_or(Tie()).id != tie->id) return;
  const std::shared_ptr<FileSystem> files = OpenFileSystem(url);
  const std::string tablets = JoinPath(url.path, kTabletFolder);
  if (files->Stat(tablets)) files->RemoveFolder(tablets);
  files->RemoveFiles(std::vector{JoinPath(url.path, kOwnerFile)});
}

std::shared_ptr<Store> OpenClusterStorage(const std::string& url, const std::string& id, bool may_claim) {
  const Tie tie{.id = id, .storage = Resolved(ParseUrl(url)), .data = kCluster};
  std::shared_ptr<Store> store = StoreAt(ParseUrl(tie.storage));
  const std::optional<Tie> owner = ReadTie(*store, kOwnerFile);
  if (owner || !may_claim) {
    RequireOwner(tie, owner);
  } else {
    RequireUnused(*store, tie.storage);
    store->Write(kOwnerFile, Encode(tie));
  }
  return store;
}

std::shared_ptr<Store> OpenStorage(const fs::path& data) {
  RefuseStorageAsData(data);
  std::optional<Tie> tie = TieOf(data);
  if (!tie) {
    if (fs::exists(data / kCacheFolder)) {
      throw Error(sqlstate::kCorruptData, "{} has a cache of tablets, but lacks the {} that says where they are",
                  data.string(), kTieFile);
    }
    return std::make_shared<LocalStore>(data);
  }
  FollowMove(data, *tie);
  if (!tie->is_claimed) Claim(data, *tie);
  std::shared_ptr<Store> store = StoreAt(ParseUrl(tie->storage));
  RequireOwner(*tie, ReadTie(*store, kOwnerFile));
  auto* const remote = dynamic_cast<RemoteStore*>(store.get());
  if (remote == nullptr) return store;
  for (const char* folder : {kTabletFolder, kRollupFolder}) remote->RemoveUnfinished(folder);
  return std::make_shared<CachedStore>(store, data / kCacheFolder, tie->cache_bytes);
}

}  // namespace fulmar::store
