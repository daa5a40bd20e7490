#include "base/error.h"
#include "store/disk/disk.h"
#include "store/file_system.h"
#include "store/gcs/gcs_file_system.h"
#include "store/hdfs/hdfs_file_system.h"
#include "store/retrier.h"
#include "store/s3/s3_file_system.h"

namespace fulmar::store {

std::shared_ptr<FileSystem> OpenFileSystem(const Url& url, const FileSystemOptions& options) {
  FileSystemOptions complete = options;
  if (!complete.retrier) complete.retrier = std::make_shared<Retrier>();
  if (url.scheme == "gs") return OpenGcsFileSystem(url, complete);
  if (url.scheme == "s3") return s3::OpenBucket(url.authority, complete);
  if (url.scheme == "file") return std::make_shared<Disk>(url.path);
  if (url.scheme.ends_with("hdfs")) return OpenHdfs(url, complete);
  throw Error(sqlstate::kBadParameter, "no store has the scheme {}", url.scheme);
}

}  // namespace fulmar::store
