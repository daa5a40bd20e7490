#pragma once

#include <exception>

#include "base/error.h"

namespace fulmar::copy::distcp {

// The failures that have exit codes of their own.
inline constexpr SqlState kInvalidInput = sqlstate::kBadParameter;
inline constexpr SqlState kDuplicateTarget = sqlstate::kDuplicateObject;
inline constexpr SqlState kNoAccessLists = "0AF01";
inline constexpr SqlState kNoExtendedAttributes = "0AF02";

// As a shell sees the status that DistCp exits with.
int ExitCodeOf(const std::exception& failure);

}  // namespace fulmar::copy::distcp
