#pragma once

#include <span>
#include <string>

namespace fulmar::cli {

// `fulmar distcp` is no Command, since its arguments and its exit codes are Hadoop's. Returns the exit code.
int RunDistcp(std::span<const std::string> arguments);

}  // namespace fulmar::cli
