#pragma once

#include <string_view>

namespace fulmar::store {

// Whether the readers of a lake's table pass over a file or folder. Hadoop names its markers, checksums and unfinished
// output so.
inline bool IsHiddenFromTables(std::string_view name) {
  return name.starts_with('_') || name.starts_with('.') || name.ends_with("._COPYING_");
}

}  // namespace fulmar::store
