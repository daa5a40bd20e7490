#pragma once

#include <string>

#include "base/byte_codec.h"
#include "store/file_status.h"

// Compact bytes for what a store tells of a file. They pass between processes of one build, and are never kept.
namespace fulmar::copy {

void PutAttributes(const store::Attributes& attributes, std::string& out);
void PutStatus(const store::FileStatus& status, std::string& out);
store::Attributes ReadAttributes(ByteReader& in);
store::FileStatus ReadStatus(ByteReader& in);

}  // namespace fulmar::copy
