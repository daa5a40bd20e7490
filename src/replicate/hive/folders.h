#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "replicate/hive/locations.h"
#include "replicate/hive/survey.h"

namespace fulmar::replicate::hive {

// The target's root, and which of its folders the running jobs are changing. Thread-safe.
//
// The replicator keeps two things of its own under the root, each named by a digest of a target folder's path:
//   _fulmar/claims/DIGEST/OWNER/   says that it made the folder, and so may change all that is in it
//   _fulmar/staging/DIGEST/        holds the folder's next contents while they are incomplete
class Folders {
 public:
  // Keeps other jobs from a folder, and from those in and around it, while it lives.
  using Lock = std::shared_ptr<void>;

  explicit Folders(const RouteOptions& options)
      : locations(options), transfers(*options.transfers), may_overwrite(options.may_overwrite) {}

  store::FileSystem& Store() const { return transfers.StoreOf(locations.Root()); }
  store::Url UrlOf(std::string path) const;
  std::string ClaimOf(const std::string& path) const;
  std::string StagingOf(const std::string& path) const;
  // Whether the folder would hold the replicator's own, or lie in them.
  bool IsReserved(const std::string& path) const;
  // Nothing for a folder that does not exist.
  std::vector<store::FileStatus> EntriesOf(const std::string& path) const;
  bool HasSource(const Place& place) const;
  // As SurveyFolder, but a source that does not exist is empty, as it is to Hive.
  Survey Compare(const Place& place, copy::Comparison comparison) const;

  // Null if another job has it.
  Lock TryLock(const std::string& path);

  const Locations locations;
  Transfers& transfers;
  const bool may_overwrite;

 private:
  std::mutex mutex_;
  std::set<std::string, std::less<>> locked_;
};

// The claims of one source metastore, as one batch of jobs sees them. Thread-safe.
class Claims {
 public:
  Claims(const Folders& folders, const std::string& source_id);

  // Whether a claim of the place's origin covers its target.
  bool Covers(const Place& place);
  // Claims the target unless it holds files of others. Returns whether it is covered now.
  bool TakeIfVacant(const Place& place);
  // Throws unless the folder is vacant, `is_replica` says that one of our tables has it, or all may be overwritten.
  void Take(const Place& place, bool is_replica);
  // Of this very folder, which no longer exists.
  void Release(const Place& place);

 private:
  std::string OwnerFor(const Place& place) const;
  // Empty if there is no claim on this very folder.
  std::string OwnerOf(const std::string& path);
  // Of the outermost claim by our metastore that covers the folder.
  std::string OurOwnerAround(const std::string& path);
  bool IsVacant(const std::string& path, const std::string& owner);
  void Record(const Place& place);

  const Folders& folders_;
  const std::string source_digest_;
  std::mutex mutex_;
  std::map<std::string, std::string> owners_;
};

}  // namespace fulmar::replicate::hive
