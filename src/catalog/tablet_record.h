#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "format/summary.h"
#include "format/value_set.h"

namespace fulmar::catalog {

// A tablet that is durable in the store, as its writer hands it to a commit.
struct TabletRecord {
  // Relative to the store. Never used again for other bytes.
  std::string file;
  // One value for each partition level; nothing stands for NULL.
  std::vector<std::optional<format::Key>> partition;
  format::TabletSummary summary;
  // Tells the file from another intact tablet that has been put in its place.
  uint32_t fingerprint = 0;
};

}  // namespace fulmar::catalog
