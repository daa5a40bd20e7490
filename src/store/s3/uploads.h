#pragma once

#include <atomic>
#include <optional>
#include <span>
#include <string>

#include "store/s3/bucket.h"

namespace fulmar::store::s3 {

// The methods of FileSystem that write objects. One of one part is a single request, and its upload has no id.
// Thread-safe.
class Uploads {
 public:
  explicit Uploads(Bucket& bucket) : bucket_(bucket) {}

  void Begin(Upload& upload);
  Part WritePart(const Upload& upload, uint64_t index, Reader& bytes);
  // Nothing if the store won't copy from `source`.
  std::optional<Part> CopyPart(const Upload& upload, uint64_t index, Bucket& source, const std::string& key,
                               const FileStatus& status);
  void Commit(const Upload& upload, std::span<const Part> parts);
  // An upload that is gone is no failure.
  void Abort(const std::string& key, const std::string& id);
  uint64_t AbortAllWithin(const std::string& path);

 private:
  void DescribeNewObject(const Upload& upload, Call& call) const;
  Call PartCall(const Upload& upload, uint64_t index) const;
  Part CopyWhole(const Upload& upload, Call& call, Bucket& source, const std::string& key, const FileStatus& status);
  void Complete(const Call& call, const Upload& upload, uint32_t crc32c);

  Bucket& bucket_;
  std::atomic<bool> copies_parts_ = true;
};

}  // namespace fulmar::store::s3
