#pragma once

namespace fulmar::store {

// Whether a request that got this status may succeed if it is sent again.
inline bool IsPassing(int status) { return status == 408 || status == 429 || status >= 500; }

}  // namespace fulmar::store
