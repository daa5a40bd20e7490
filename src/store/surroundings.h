#pragma once

#include <string>

// What stores take from the process that they run in.
namespace fulmar::store {

// An environment variable, or `otherwise` if it is unset or empty.
std::string Variable(const char* name, const std::string& otherwise = "");
// 32 hexadecimal digits that no other call, on any machine, will give.
std::string RandomId();

}  // namespace fulmar::store
