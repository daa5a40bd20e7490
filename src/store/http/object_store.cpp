#include "store/http/object_store.h"

#include <chrono>
#include <sstream>

#include "base/error.h"

namespace fulmar::store {

std::optional<FileStatus> ObjectStore::Stat(const std::string& path) {
  std::optional<FileStatus> status;
  if (path != "/") status = StatObject(KeyOf(path));
  if (!status && (HoldsObjects(path) || path == "/")) status.emplace().kind = FileKind::kFolder;
  if (status) status->name = NameOf(path);
  return status;
}

bool ObjectStore::HoldsObjects(const std::string& folder) {
  ObjectQuery query;
  query.prefix = PrefixOf(folder);
  query.limit = 1;
  do {
    ObjectPage page = ListObjects(query);
    if (!page.objects.empty() || !page.prefixes.empty()) return true;
    query.token = std::move(page.next_token);
  } while (!query.token.empty());
  return false;
}

void ObjectStore::List(const std::string& folder, const PageHandler& handle) {
  ObjectQuery query;
  query.prefix = PrefixOf(folder);
  const auto name_of = [&](const std::string& key) {
    if (!key.starts_with(query.prefix)) {
      throw Error(sqlstate::kProtocolViolation, "the listing of {} holds the key {}", Canonical(folder), key);
    }
    return key.substr(query.prefix.size());
  };
  do {
    ObjectPage page = ListObjects(query);
    std::vector<FileStatus> entries = std::move(page.objects);
    // The folder's own marker. One that holds bytes is a file with no name, which must not be passed over in silence.
    std::erase_if(entries, [&](const FileStatus& object) { return object.name == query.prefix && object.size == 0; });
    for (FileStatus& entry : entries) entry.name = name_of(entry.name);
    for (const std::string& prefix : page.prefixes) {
      if (prefix == query.prefix) continue;
      FileStatus& entry = entries.emplace_back();
      entry.kind = FileKind::kFolder;
      entry.name = name_of(prefix);
      entry.name.pop_back();
    }
    if (!entries.empty()) handle(entries);
    query.token = std::move(page.next_token);
  } while (!query.token.empty());
}

void ObjectStore::MakeFolder(const std::string& path) {
  if (path != "/") WriteMarker(PrefixOf(path));
}

void ObjectStore::RemoveFiles(std::span<const std::string> paths) {
  std::vector<std::string> keys;
  keys.reserve(paths.size());
  for (const std::string& path : paths) keys.push_back(KeyOf(path));
  RemoveObjects(keys);
}

void ObjectStore::RemoveFolder(const std::string& path) {
  ObjectQuery query;
  query.prefix = PrefixOf(path);
  query.is_recursive = true;
  do {
    ObjectPage page = ListObjects(query);
    std::vector<std::string> keys;
    keys.reserve(page.objects.size());
    for (FileStatus& object : page.objects) keys.push_back(std::move(object.name));
    RemoveObjects(keys);
    query.token = std::move(page.next_token);
  } while (!query.token.empty());
}

std::optional<int64_t> ParseIsoTime(const std::string& text) {
  std::chrono::sys_time<std::chrono::nanoseconds> time;
  std::istringstream stream(text.ends_with('Z') ? text.substr(0, text.size() - 1) + "+00:00" : text);
  if (!(stream >> std::chrono::parse("%FT%T%Ez", time))) return std::nullopt;
  return time.time_since_epoch().count();
}

}  // namespace fulmar::store
