#pragma once

#include <memory>
#include <span>

#include "cli/command.h"

namespace fulmar::cli {

// Finds the command that was called and gives its flags their values: from the command line, or else the environment,
// or else the --config file. Returns null after it has printed the help or the version. Throws UsageError.
Command* ParseArguments(int argc, const char* const* argv, std::span<const std::unique_ptr<Command>> commands);

}  // namespace fulmar::cli
