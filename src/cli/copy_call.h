#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "copy/job.h"

namespace fulmar::cli {

// One call of `fulmar copy`. Plain data, which means the same on any machine.
struct CopyCall {
  store::Url source;
  store::Url target;
  bool target_is_folder = false;  // It was typed with a '/' at its end.
  std::vector<std::string> excludes;
  bool delete_extra = false;
  bool checksum = false;
  bool atomic = false;
  bool dry_run = false;
  bool json = false;
  bool verbose = false;
  ByteSize bandwidth;
  ByteSize chunk_size;
  std::optional<unsigned> threads;
  std::optional<unsigned> listers;
  std::optional<unsigned> committers;
  std::map<std::string, std::string> properties;
};

// Throws UsageError.
store::Url ParseUrlArgument(const std::string& text);

// Looks at the source and the target. The job prints what the call asks to be told, and must not outlive it.
copy::Job MakeJob(const CopyCall& call);

}  // namespace fulmar::cli
