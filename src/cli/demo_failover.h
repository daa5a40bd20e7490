#pragma once

#include <filesystem>
#include <ostream>

#include "cli/demo_region.h"

namespace fulmar::cli {

// Replicates the demo's tables from `first` to `second`, with its job log in `state`. Then kills the first, promotes
// the second, and shows its answers. Throws if they are not those that the first gave.
void RunDemoFailover(const DemoRegion& first, const DemoRegion& second, const std::filesystem::path& state,
                     std::ostream& out);

}  // namespace fulmar::cli
