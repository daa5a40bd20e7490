#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "copy/yarn/circuit_breaker.h"
#include "replicate/service.h"

namespace fulmar::replicate {

// All that a replicator tells of itself.
struct Status {
  std::string Metrics() const;
  std::string Json() const;
  std::string Text() const;

  std::string source;
  std::string target;
  // Otherwise it is a standby.
  bool is_active = false;
  double objective_seconds = 0;
  ServiceReport service;
  uint64_t bytes_copied = 0;
  uint64_t copies_here = 0;
  uint64_t copies_on_yarn = 0;
  double submission_seconds = 0;  // Summed over those on YARN.
  // Nothing without YARN.
  std::optional<copy::yarn::CircuitBreaker::State> breaker;
};

}  // namespace fulmar::replicate
