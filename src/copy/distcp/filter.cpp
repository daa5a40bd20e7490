#include "copy/distcp/filter.h"

#include <fmt/format.h>

#include <algorithm>

namespace fulmar::copy::distcp {
namespace {

constexpr std::string_view kChecksumSuffix = ".crc";

// Hadoop hides every name of this form. One with no file beside it is somebody's data, so it is copied.
bool IsChecksumFile(const store::Url& url, Files& files) {
  std::string_view name = store::NameOf(url.path);
  if (url.scheme != "file" || name.size() <= 1 + kChecksumSuffix.size()) return false;
  if (!name.starts_with('.') || !name.ends_with(kChecksumSuffix)) return false;
  name = name.substr(1, name.size() - 1 - kChecksumSuffix.size());
  return files.Stat(WithPath(url, store::JoinPath(store::ParentOf(url.path), name))).has_value();
}

}  // namespace

Filter::Filter(std::span<const std::string> patterns, Files& files)
    : patterns_(patterns.begin(), patterns.end()), files_(files) {}

bool Filter::Matches(std::string_view path) const {
  return std::ranges::any_of(patterns_, [&](const JavaPattern& pattern) { return pattern.Matches(path); });
}

bool Filter::Excludes(const store::Url& url) const { return Matches(url) || IsChecksumFile(url, files_); }

std::string ChecksumFileOf(std::string_view path) {
  return store::JoinPath(store::ParentOf(path), fmt::format(".{}{}", store::NameOf(path), kChecksumSuffix));
}

}  // namespace fulmar::copy::distcp
