#pragma once

#include <atomic>
#include <memory>
#include <stop_token>
#include <string_view>

#include "copy/yarn/circuit_breaker.h"
#include "copy/yarn/container.h"
#include "replicate/transfer.h"

// The replicator's large copies on YARN: the submitter's end, and the containers'.
namespace fulmar::cli {

inline constexpr std::string_view kTransferKind = "transfer";

// Submits copies to one queue, behind its circuit breaker. Thread-safe.
class YarnTransfers {
 public:
  explicit YarnTransfers(const copy::yarn::Properties& overrides);

  // As Transfers::Elsewhere.
  copy::Summary Copy(const replicate::Transfer& transfer, double bytes_per_second, const std::stop_token& stop);

  const copy::yarn::Settings settings;
  copy::yarn::CircuitBreaker breaker;
  std::atomic<double> submission_seconds = 0;
};

std::unique_ptr<copy::yarn::Work> MakeTransferWork(const copy::yarn::JobFile& job);

}  // namespace fulmar::cli
