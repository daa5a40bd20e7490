#pragma once

#include <sys/stat.h>

#include <string>

#include "store/file_status.h"

// Between the system's view of a file and FileStatus.
namespace fulmar::store {

// With no name and no link target.
FileStatus StatusOf(const struct stat& status);
std::string VersionOf(const struct stat& status);

// Sets them on the open file, or if `descriptor` is negative on `path`. A link itself gets no permissions.
void ApplyAttributes(int descriptor, const std::string& path, FileKind kind, const Attributes& attributes);

}  // namespace fulmar::store
