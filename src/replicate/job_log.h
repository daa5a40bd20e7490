#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "replicate/job.h"

namespace fulmar::replicate {

// Rises with each job that is logged.
using JobId = uint64_t;

// Numbered records, which one process at a time holds. Not thread-safe.
class RecordStore {
 public:
  using Records = std::map<uint64_t, std::string>;

  virtual ~RecordStore() = default;

  virtual Records Load() = 0;
  // All or nothing, and in order with other writes. A power cut may lose the last ones.
  virtual void Write(const Records& put, const std::vector<uint64_t>& removed) = 0;
  // Throws if another process may have the records by now. It must be called every few seconds.
  virtual void Hold() {}
  virtual std::string Location() const = 0;
};

// Throws sqlstate::kInUse if another process has the folder.
std::unique_ptr<RecordStore> OpenFolderRecords(const std::filesystem::path& folder);
// Returns null while another process has the records of `route`. Makes its table if there is none.
std::unique_ptr<RecordStore> OpenPostgresRecords(const std::string& url, const std::string& route);

// The jobs that are not done, and the place in the source's changes that they cover. Thread-safe.
class JobLog {
 public:
  struct Update {
    std::map<JobId, Job> added;
    std::vector<JobId> done;
    std::optional<std::string> cursor;
  };

  // What was logged under other `settings` is forgotten, which leads to a comparison. Throws for a newer version.
  JobLog(std::unique_ptr<RecordStore> records, std::string settings);

  // What it held when it was opened. Call once.
  Update TakeContents() { return std::move(contents_); }
  void Commit(const Update& update);
  void Hold();

 private:
  const std::unique_ptr<RecordStore> records_;
  const std::string settings_;
  Update contents_;
  std::mutex mutex_;
};

}  // namespace fulmar::replicate
