#pragma once

#include <span>
#include <string>
#include <vector>

#include "copy/distcp/java_pattern.h"
#include "copy/distcp/paths.h"

namespace fulmar::copy::distcp {

// What a call leaves out. Thread-safe.
class Filter {
 public:
  Filter(std::span<const std::string> patterns, Files& files);

  bool HasPatterns() const { return !patterns_.empty(); }
  bool Matches(std::string_view path) const;
  bool Matches(const store::Url& url) const { return HasPatterns() && Matches(Qualified(url)); }
  // Only the file or folder itself, not what is in it. The checksum file that Hadoop keeps beside each file on disk is
  // always excluded.
  bool Excludes(const store::Url& url) const;

 private:
  std::vector<JavaPattern> patterns_;
  Files& files_;
};

// Where Hadoop keeps the checksums of a file on disk.
std::string ChecksumFileOf(std::string_view path);

}  // namespace fulmar::copy::distcp
