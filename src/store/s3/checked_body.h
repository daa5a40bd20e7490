#pragma once

#include <cstdint>
#include <string>

#include "store/s3/bucket.h"

namespace fulmar::store::s3 {

// Sends `size` bytes as the body of `call`, with a checksum, so that the store refuses them if they arrive changed.
// Returns their CRC32C, and the ETag as the receipt. Tries once.
Part PutChecked(Bucket& bucket, Call call, Reader& bytes, uint64_t size);

}  // namespace fulmar::store::s3
