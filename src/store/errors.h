#pragma once

#include "base/error.h"

namespace fulmar::store {

// The failures of a store that callers act on, besides sqlstate::kUndefinedFile, kPermissionDenied and kUnsupported.
inline constexpr SqlState kUnavailable = sqlstate::kConnectionFailure;  // Unreachable, stalled, busy or failing.
inline constexpr SqlState kFileExists = "58P02";
inline constexpr SqlState kFileChanged = "58F01";
inline constexpr SqlState kChecksumMismatch = "58F02";

}  // namespace fulmar::store
