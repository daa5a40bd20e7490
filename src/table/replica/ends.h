#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "base/shared_bytes.h"
#include "table/replica/reports.h"

namespace fulmar::table {
class Committer;
}

namespace fulmar::table::replica {

// A database as a source of replication and as a target. It borrows its arguments. Thread-safe.
class Ends {
 public:
  Ends(const std::filesystem::path& folder, Tables& tables, Committer& committer);
  ~Ends();

  // Answers one of the calls in messages.h.
  SharedBytes Answer(std::string_view call, std::string_view body);
  std::vector<ReplicaRow> Rows(const catalog::Snapshot& snapshot) const;
  // Call it now and then, to let go of what is kept for replicators that have gone.
  void Expire();

 private:
  struct Parts;

  std::unique_ptr<Parts> parts_;
};

}  // namespace fulmar::table::replica
