#pragma once

#include <string>
#include <string_view>

namespace fulmar::store {

// Where a file or folder is. Paths are taken as typed: a '%' in one is a '%' in the name.
struct Url {
  std::string scheme;     // "file", "s3", "gs", "hdfs", "webhdfs" or "swebhdfs".
  std::string authority;  // A bucket, a NameNode or a name service. Empty for a disk, or for the default NameNode.
  std::string path;       // Starts with '/'. No part is empty, "." or "..", so only the root ends with '/'.

  bool operator==(const Url&) const = default;
};

// Reads a storage URL, or a path on disk from the working folder. Throws sqlstate::kBadParameter.
Url ParseUrl(std::string_view text);
// As people type it: a path on disk has no scheme.
std::string ToString(const Url& url);

// These take paths of the form above. The root is its own parent, and its name is empty.
std::string JoinPath(std::string_view folder, std::string_view name);
std::string_view ParentOf(std::string_view path);
std::string_view NameOf(std::string_view path);
// Whether `path` is `folder` or lies under it.
bool IsWithin(std::string_view path, std::string_view folder);

}  // namespace fulmar::store
