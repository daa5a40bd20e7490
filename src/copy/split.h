#pragma once

#include <cstdint>

#include "copy/job.h"
#include "store/file_system.h"

namespace fulmar::copy {

// The size of the parts of `upload`: within the target's limits, and whole blocks of both the source and the target.
uint64_t ChoosePartBytes(const Job& job, store::FileSystem& source, store::FileSystem& target,
                         const std::string& source_path, const store::FileStatus& status, const store::Upload& upload);

}  // namespace fulmar::copy
