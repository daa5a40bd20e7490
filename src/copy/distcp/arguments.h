#pragma once

#include <span>
#include <string>

#include "copy/distcp/options.h"

namespace fulmar::copy::distcp {

// Reads what follows `fulmar distcp`, with Hadoop's configuration and the local files that the arguments name. Sends no
// request. Throws kInvalidInput for a call that DistCp refuses.
Options ParseArguments(std::span<const std::string> arguments);

}  // namespace fulmar::copy::distcp
