#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "copy/stores.h"

namespace fulmar::copy::distcp {

// Reads a path as Hadoop does: one with no scheme is on the file system of `home`, and starts there if it is relative.
store::Url Resolve(std::string_view text, const store::Url& home);
// As Hadoop spells it, which is what filters match: "file:/a", "hdfs://host:8020/a" or "s3a://bucket/a".
std::string Qualified(const store::Url& url);

// Whether it names HDFS's files as they are stored, without decryption.
bool IsRaw(const store::Url& url);
// The lines of a list of paths or patterns, less empty ones and a byte order mark.
std::vector<std::string> LinesOf(std::string_view text);

store::Url WithPath(store::Url url, std::string path);
// `relative` may have several parts, or none.
store::Url Under(const store::Url& folder, std::string_view relative);

// The stores of one call, with the little that the call reads and writes by itself. Thread-safe.
class Files : public Stores {
 public:
  using Stores::Stores;

  // Follows a link, as Hadoop does on disk.
  std::optional<store::FileStatus> Stat(const store::Url& url);
  std::vector<store::FileStatus> List(const store::Url& folder);
  // The same with links followed, and without unfinished copies or links that lead nowhere.
  std::vector<store::FileStatus> ListSources(const store::Url& folder);

  void Remove(const store::Url& url, store::FileKind kind);
  std::string ReadFile(const store::Url& url);
  // Makes the folder too.
  void WriteFile(const store::Url& url, std::string_view bytes);
};

}  // namespace fulmar::copy::distcp
