#include "store/url.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/error.h"
#include "base/letter_case.h"

namespace fulmar::store {
namespace {

constexpr std::array<std::string_view, 6> kSchemes{"file", "s3", "gs", "hdfs", "webhdfs", "swebhdfs"};

std::string Normalised(const std::filesystem::path& absolute) {
  std::string path = absolute.lexically_normal().string();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

// On disk, ".." after a link leads out of the link's target, which the text alone doesn't show.
Url OnDisk(std::string_view text) {
  const std::filesystem::path path = std::filesystem::absolute(text);
  const bool climbs = std::ranges::find(path, "..") != path.end();
  return {"file", "", Normalised(climbs ? std::filesystem::weakly_canonical(path) : path)};
}

std::string SchemeOf(std::string_view text) {
  const std::string scheme = AsciiLower(text.substr(0, text.find(":/")));
  if (scheme.size() == text.size() || scheme.find('/') != std::string::npos) return "";
  return scheme == "s3a" ? "s3" : scheme;
}

}  // namespace

Url ParseUrl(std::string_view text) {
  if (text.empty()) throw Error(sqlstate::kBadParameter, "a path can't be empty");
  Url url{SchemeOf(text)};
  if (url.scheme.empty()) return OnDisk(text);
  if (std::ranges::find(kSchemes, url.scheme) == kSchemes.end()) {
    throw Error(sqlstate::kBadParameter, "no store has the scheme {}; use file, s3, gs, hdfs, webhdfs or swebhdfs",
                url.scheme);
  }
  std::string_view rest = text.substr(text.find(':') + 1);
  if (rest.starts_with("//")) {
    url.authority = rest.substr(2, rest.find('/', 2) - 2);
    rest.remove_prefix(2 + url.authority.size());
  }
  if (url.authority.find('@') != std::string::npos) {
    throw Error(sqlstate::kBadParameter, "{} URLs can't hold a user or a password", url.scheme);
  }
  if (rest.empty()) rest = "/";
  if (url.scheme == "file") {
    if (url.authority.empty() || url.authority == "localhost") return OnDisk(rest);
    throw Error(sqlstate::kBadParameter, "{} names a host; a path on disk starts with file:///", text);
  }
  if (url.authority.empty() && (url.scheme == "s3" || url.scheme == "gs")) {
    throw Error(sqlstate::kBadParameter, "{} names no bucket", text);
  }
  url.path = Normalised(rest);
  return url;
}

std::string ToString(const Url& url) {
  return url.scheme == "file" ? url.path : fmt::format("{}://{}{}", url.scheme, url.authority, url.path);
}

std::string JoinPath(std::string_view folder, std::string_view name) {
  return fmt::format("{}/{}", folder == "/" ? "" : folder, name);
}

std::string_view ParentOf(std::string_view path) { return path.substr(0, std::max<size_t>(path.rfind('/'), 1)); }

std::string_view NameOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool IsWithin(std::string_view path, std::string_view folder) {
  return folder == "/" || (path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/'));
}

}  // namespace fulmar::store
