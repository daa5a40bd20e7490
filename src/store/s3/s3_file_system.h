#pragma once

#include <memory>
#include <string>

#include "store/file_system.h"

namespace fulmar::store::s3 {

// A bucket of Amazon S3, or of a store that is compatible with it. `options.retrier` must be set.
std::shared_ptr<FileSystem> OpenBucket(const std::string& name, const FileSystemOptions& options);

}  // namespace fulmar::store::s3
