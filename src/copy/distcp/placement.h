#pragma once

#include <string>
#include <vector>

#include "copy/distcp/filter.h"
#include "copy/distcp/glob.h"
#include "copy/distcp/options.h"

namespace fulmar::copy::distcp {

// A source, and where it goes.
struct Placed {
  Source source;
  std::string path;            // From the target: "" or "/a/b".
  bool has_contents = true;    // Whether what a folder holds goes with it.
  bool has_attributes = true;  // If not, a folder is not counted either.
};

struct Placement {
  std::vector<Placed> sources;
  // Whether the sources are put in the target folder, so that none of them says what else belongs there.
  bool shares_target = false;
  bool replaces_file = false;  // Whether the target is itself a file.
};

// Expands the globs and applies DistCp's rules, changing nothing. `target` is the target's status, if it exists.
// Throws kInvalidInput and kDuplicateTarget.
Placement PlaceSources(const Options& options, const std::optional<store::FileStatus>& target, const Filter& filter,
                       Files& files);

// Drops the sources that are excluded. A folder stays for what it holds, but without its attributes.
void ApplyFilter(const Filter& filter, Placement& placement);

}  // namespace fulmar::copy::distcp
