#pragma once

#include <filesystem>
#include <memory>
#include <shared_mutex>
#include <string_view>
#include <vector>

#include "base/shared_bytes.h"
#include "table/replica/reports.h"

namespace fulmar::table {
class Committer;
}

namespace fulmar::table::replica {

// A database as a source of replication and as a target. In a cluster both are the writer, to which the other
// servers pass their calls. It borrows its arguments. Thread-safe.
class Ends {
 public:
  Ends(const std::filesystem::path& folder, Tables& tables, Committer& committer);
  ~Ends();

  // Answers one of the calls in messages.h.
  SharedBytes Answer(std::string_view call, std::string_view body);
  // The same, but never passes it on.
  SharedBytes AnswerHere(std::string_view call, std::string_view body);
  std::vector<ReplicaRow> Rows(const catalog::Snapshot& snapshot);
  // Call it now and then, to let go of what is kept for replicators that have gone.
  void Expire();

 private:
  struct Parts;

  // Keeps the parts from being replaced. They begin anew in each term as the writer, since others may have come
  // between.
  std::shared_lock<std::shared_mutex> HoldParts();

  const std::filesystem::path folder_;
  Tables& tables_;
  Committer& committer_;
  std::shared_mutex mutex_;
  catalog::Term term_ = 0;
  std::unique_ptr<Parts> parts_;
};

}  // namespace fulmar::table::replica
