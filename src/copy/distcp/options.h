#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "store/url.h"

namespace fulmar::copy::distcp {

enum class Engine : uint8_t { kLocal, kYarn };

// The two names after -diff or -rdiff, in order of age. "." is the live tree.
struct SnapshotRange {
  std::string older;
  std::string newer;
  bool is_reversed = false;  // -rdiff
};

// One call of `fulmar distcp`, checked. It holds what local files said, and whole URLs, so it means the same on any
// machine that has the cluster's configuration.
struct Options {
  Engine engine = Engine::kLocal;
  // From -D, -conf, -fs and the other generic options, over those of distcp-site.xml.
  std::map<std::string, std::string> properties;

  std::vector<store::Url> sources;  // Globs.
  std::optional<store::Url> source_list;
  store::Url target;
  store::Url home;  // Where the relative paths in `source_list` start.
  std::vector<std::string> filters;

  bool update = false;
  bool overwrite = false;
  bool delete_missing = false;
  bool append = false;
  bool skip_checksums = false;
  bool compares_times = true;  // distcp.update.modification.time
  bool ignore_failures = false;
  bool update_root = false;
  bool is_atomic = false;
  bool is_async = false;
  bool is_verbose = false;
  // So that a job that is run again places its sources as it did at first.
  bool was_target_missing = false;
  std::string preserved;  // The letters of -p, in lower case.
  std::optional<SnapshotRange> snapshots;

  std::optional<store::Url> staging_folder;
  std::optional<store::Url> log_folder;
  std::optional<store::Url> track_folder;

  std::optional<unsigned> maps;
  std::optional<double> map_bytes_per_second;
  unsigned blocks_per_chunk = 0;

  bool Preserves(char letter) const { return preserved.find(letter) != std::string::npos; }
  // Whether a source folder gives its contents to the target, rather than itself.
  bool Merges() const { return update || overwrite; }
};

}  // namespace fulmar::copy::distcp
