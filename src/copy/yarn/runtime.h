#pragma once

#include "copy/yarn/staging.h"

namespace fulmar::copy::yarn {

// The archive that a node needs to run this very program: the binary, every library that it has loaded but for the C
// library, and the master's jar. It is named by its contents, and uploaded to `cache` only if it is not there.
StagedFile StageRuntime(const StagingFolder& cache);

}  // namespace fulmar::copy::yarn
