#pragma once

#include <string>

#include "store/file_system.h"

namespace fulmar::store {

// Gives the folder `next` the name `path`, in a store that has folders. What had that name is left at `next` or at
// `spare`, for the caller to remove. On a local disk this happens at once; elsewhere the name is free between two
// renames.
void ReplaceFolder(FileSystem& store, const std::string& path, const std::string& next, const std::string& spare);

}  // namespace fulmar::store
