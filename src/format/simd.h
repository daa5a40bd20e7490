#pragma once

#include <string_view>

namespace fulmar::format {

// The instruction set that the kernels use on this processor, such as "AVX2".
std::string_view SimdTarget();

}  // namespace fulmar::format
