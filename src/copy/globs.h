#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fulmar::copy {

// Patterns as in a .gitignore file. One with no '/' matches a name at any depth, and any other a path from the root.
// A last '/' limits it to folders. '*', '?' and "[...]" stay within a name, and "**" stands for any folders.
class Globs {
 public:
  explicit Globs(const std::vector<std::string>& patterns);

  // `path` is relative to the root.
  bool Match(std::string_view path, bool is_folder) const;

 private:
  struct Pattern {
    std::vector<std::string> parts;
    bool is_for_folders = false;
  };

  std::vector<Pattern> patterns_;
};

}  // namespace fulmar::copy
