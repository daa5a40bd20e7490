#pragma once

#include <cstdint>
#include <string>

namespace fulmar::replicate {

struct TableStatus {
  std::string table;
  std::string state;  // "current", "behind", "copying", "failing" or "unsupported".
  uint64_t waiting_jobs = 0;
  // When its oldest change that the target lacks was made, since 1970. Zero if there is none.
  int64_t behind_since_microseconds = 0;
  std::string error;
};

}  // namespace fulmar::replicate
