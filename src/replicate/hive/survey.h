#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "replicate/transfer.h"

namespace fulmar::replicate::hive {

// How a folder of the target differs from one of the source. Paths are from those folders, and start with '/'.
struct Survey {
  std::vector<std::string> kept;  // Files that both have alike.
  std::vector<std::string> missing;
  std::vector<std::string> changed;
  std::vector<std::string> extra;  // Files or folders that the source lacks.
  uint64_t kept_bytes = 0;
  uint64_t wanted_bytes = 0;  // Of those that are missing or changed.

  size_t Differences() const { return missing.size() + changed.size() + extra.size(); }
};

// The source must exist, and the target need not. Changes nothing.
Survey SurveyFolder(Transfers& transfers, const store::Url& source, const store::Url& target,
                    copy::Comparison comparison = copy::Comparison::kSizeAndTime);

}  // namespace fulmar::replicate::hive
