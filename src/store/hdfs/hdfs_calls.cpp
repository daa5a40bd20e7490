#include "store/hdfs/hdfs_calls.h"

#include <algorithm>

#include "base/error.h"

namespace fulmar::store {

std::optional<HdfsStatus> HdfsCalls::Stat(const std::string& path) {
  if (path.find(':') != std::string::npos) return std::nullopt;
  try {
    HdfsStatus found = AskStatus(path);
    found.status.name = NameOf(path);
    return found;
  } catch (const Error& error) {
    if (error.State() != sqlstate::kUndefinedFile && error.State() != sqlstate::kWrongObjectType) throw;
    return std::nullopt;
  }
}

int64_t NanosecondsOf(int64_t milliseconds) {
  constexpr int64_t kStep = 1'000'000;
  return std::clamp(milliseconds, INT64_MIN / kStep, INT64_MAX / kStep) * kStep;
}

void SettleStatus(FileStatus& status, uint64_t file_id) {
  Attributes& attributes = status.attributes;
  status.version = fmt::format("{}-{}-{}", file_id, attributes.modified_ns.value_or(0), status.size);
  if (status.kind != FileKind::kFile) attributes.block_bytes.reset();
  if (status.kind != FileKind::kFile || attributes.erasure_policy) attributes.replication.reset();
}

std::string FileIdOf(const FileStatus& status) { return status.version.substr(0, status.version.find('-')); }

void CheckHdfsName(const Url& url) {
  if (url.path.find(':') == std::string::npos) return;
  throw Error(sqlstate::kBadParameter, "{} can't exist: HDFS allows no colon in a name", ToString(url));
}

}  // namespace fulmar::store
