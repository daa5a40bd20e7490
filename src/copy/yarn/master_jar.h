#pragma once

#include <string_view>

namespace fulmar::copy::yarn {

// The application master, which the build compiles from yarn/.
std::string_view MasterJar();

}  // namespace fulmar::copy::yarn
