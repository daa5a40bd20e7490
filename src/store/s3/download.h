#pragma once

#include <memory>
#include <span>
#include <string>

#include "store/s3/bucket.h"

// FileSystem::Open and CheckRead. A whole object is checked against the checksum that comes with it, at no further
// request. Ranges are checked together afterwards, which a CRC allows and an MD5 does not.
namespace fulmar::store::s3 {

std::unique_ptr<FileReader> OpenObject(Bucket& bucket, std::string key, const FileStatus& status, uint64_t offset,
                                       uint64_t size);
void CheckRanges(Bucket& bucket, const std::string& key, const FileStatus& status, std::span<const Part> parts);

}  // namespace fulmar::store::s3
