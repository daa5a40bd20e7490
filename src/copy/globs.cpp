#include "copy/globs.h"

#include <fnmatch.h>

#include <algorithm>
#include <ranges>

namespace fulmar::copy {
namespace {

constexpr std::string_view kAnyFolders = "**";

std::vector<std::string> Parts(std::string_view path) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(path, '/')) {
    if (std::string name(part.begin(), part.end()); !name.empty() && name != ".") parts.push_back(std::move(name));
  }
  return parts;
}

// After a mismatch, the latest "**" takes one more name.
bool MatchParts(const std::vector<std::string>& pattern, const std::vector<std::string>& names) {
  size_t part = 0;
  size_t resume_part = 0;
  size_t resume_name = 0;
  for (size_t name = 0; name < names.size();) {
    if (part < pattern.size() && pattern[part] == kAnyFolders) {
      resume_part = ++part;
      resume_name = name;
    } else if (part < pattern.size() && fnmatch(pattern[part].c_str(), names[name].c_str(), 0) == 0) {
      ++part;
      ++name;
    } else if (resume_part > 0) {
      part = resume_part;
      name = ++resume_name;
    } else {
      return false;
    }
  }
  return part == pattern.size();
}

}  // namespace

Globs::Globs(const std::vector<std::string>& patterns) {
  for (const std::string& text : patterns) {
    Pattern pattern{Parts(text), text.ends_with('/')};
    const bool is_name = pattern.parts.size() == 1 && !text.starts_with('/') && !text.starts_with("./");
    if (is_name) pattern.parts.emplace(pattern.parts.begin(), kAnyFolders);
    patterns_.push_back(std::move(pattern));
  }
}

bool Globs::Match(std::string_view path, bool is_folder) const {
  const std::vector<std::string> names = Parts(path);
  return std::ranges::any_of(patterns_, [&](const Pattern& pattern) {
    return (is_folder || !pattern.is_for_folders) && MatchParts(pattern.parts, names);
  });
}

}  // namespace fulmar::copy
