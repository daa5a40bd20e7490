#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "store/file_system.h"

namespace fulmar::copy::yarn {

// A file as YARN is told to fetch it.
struct StagedFile {
  store::Url url;
  uint64_t size = 0;
  int64_t modified_ms = 0;
};

// Passes a whole file to `take`, a piece at a time. It has been checked by the time that this returns.
void ReadPieces(store::FileSystem& files, const std::string& path, const store::FileStatus& status,
                const std::function<void(std::string_view)>& take);

// A folder that the submitter and all nodes can reach, and that only its owner can read. A file appears whole, and is
// durable on return. Thread-safe.
class StagingFolder {
 public:
  StagingFolder(store::Url url, const store::FileSystemOptions& options);

  const store::Url& Url() const { return url_; }
  StagingFolder Child(std::string_view name) const;
  std::vector<store::FileStatus> List() const;

  void Create() const;
  // With all that is in it. A failure is only logged, since a later submission removes what is left.
  void Discard() const;

  // The file holds the pieces, one after another. If it exists and may not be replaced, it stays as it is.
  void Write(std::string_view name, const std::vector<std::string_view>& pieces, bool may_replace = true) const;
  std::optional<std::string> Read(std::string_view name) const;
  bool Has(std::string_view name) const;
  StagedFile Locate(std::string_view name) const;
  // What `compute` returned when this was first called with the name, in any attempt of the job.
  std::string Remembered(std::string_view name, const std::function<std::string()>& compute) const;

 private:
  store::Url url_;
  std::shared_ptr<store::FileSystem> files_;
  std::shared_ptr<store::Retrier> retrier_;
};

}  // namespace fulmar::copy::yarn
