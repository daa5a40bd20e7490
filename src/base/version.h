#pragma once

#include <string_view>

namespace fulmar {

// The release, as in "0.1.0".
std::string_view Version();

}  // namespace fulmar
