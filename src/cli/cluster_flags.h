#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/database_flags.h"

namespace fulmar::cli {

// The flags with which `serve` is one server of a cluster.
class ClusterFlags {
 public:
  // `own`, and after it these.
  std::vector<Flag> With(std::vector<Flag> own);

  // Joins the cluster if they name one, and otherwise prepares the data folder.
  sql::DatabaseOptions Prepare(const DatabaseFlags& database, const std::string& listen) const;
  // Waits, for at most --drain-timeout, for the work that a cluster's server has in hand.
  void Drain(const sql::Database& database) const;

 private:
  std::optional<std::string> catalog_;
  std::optional<std::string> roles_;
  std::string name_;
  std::optional<std::string> advertise_;
  uint16_t flight_port_ = 8434;
  ByteSize cache_memory_;
  unsigned lease_milliseconds_ = 10'000;
  unsigned history_seconds_ = 300;
  unsigned drain_seconds_ = 30;
};

}  // namespace fulmar::cli
