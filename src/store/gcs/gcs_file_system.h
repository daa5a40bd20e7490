#pragma once

#include <memory>

#include "store/file_system.h"

namespace fulmar::store {

// A bucket of Google Cloud Storage.
std::shared_ptr<FileSystem> OpenGcsFileSystem(const Url& url, const FileSystemOptions& options);

}  // namespace fulmar::store
