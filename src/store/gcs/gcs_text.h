#pragma once

#include <string>

namespace fulmar::store {

// An environment variable, or `otherwise` if it is unset or empty.
std::string Variable(const char* name, const std::string& otherwise = "");
std::string RandomId();
inline bool IsPassing(int status) { return status == 408 || status == 429 || status >= 500; }

}  // namespace fulmar::store
