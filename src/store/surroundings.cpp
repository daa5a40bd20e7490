#include "store/surroundings.h"

#include <fmt/format.h>

#include <cstdlib>
#include <random>

namespace fulmar::store {

std::string Variable(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

std::string RandomId() {
  thread_local std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

}  // namespace fulmar::store
