#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/file_system.h"

namespace fulmar::store {

struct ObjectPage {
  std::vector<FileStatus> objects;    // Each named by its whole key.
  std::vector<std::string> prefixes;  // Whole, with the last '/'.
  std::string next_token;             // Empty on the last page.
};

struct ObjectQuery {
  std::string prefix;
  bool is_recursive = false;  // Otherwise keys with a further '/' are summed up as prefixes.
  unsigned limit = 1000;
  std::string token;
};

// What buckets have in common: a path is a key, and a folder is a prefix, or an empty marker named "folder/".
class ObjectStore : public FileSystem {
 public:
  // An object outranks a prefix of the same name.
  std::optional<FileStatus> Stat(const std::string& path) override;
  void List(const std::string& folder, const PageHandler& handle) override;
  void MakeFolder(const std::string& path) override;
  void RemoveFiles(std::span<const std::string> paths) override;
  void RemoveFolder(const std::string& path) override;

  static std::string KeyOf(std::string_view path) { return std::string(path.substr(1)); }
  static std::string PrefixOf(std::string_view folder) { return folder == "/" ? "" : KeyOf(folder) + '/'; }

 protected:
  // Each retries by itself. A missing bucket is sqlstate::kUndefinedFile, and a missing object is no failure.
  virtual std::optional<FileStatus> StatObject(const std::string& key) = 0;
  virtual ObjectPage ListObjects(const ObjectQuery& query) = 0;
  virtual void WriteMarker(const std::string& key) = 0;
  virtual void RemoveObjects(std::span<const std::string> keys) = 0;

 private:
  bool HoldsObjects(const std::string& folder);
};

// A time such as "2024-05-06T07:08:09.123Z", in nanoseconds since 1970. Nothing if it is not one.
std::optional<int64_t> ParseIsoTime(const std::string& text);

}  // namespace fulmar::store
