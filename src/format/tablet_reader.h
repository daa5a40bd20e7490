#pragma once

#include <memory>
#include <string>

#include "base/shared_bytes.h"

namespace fulmar::format {

// An open tablet. Thread-safe.
class TabletReader {
 public:
  // Checks the version and the footer. `name` stands in every error about these bytes.
  TabletReader(std::string name, SharedBytes bytes);
};

}  // namespace fulmar::format
