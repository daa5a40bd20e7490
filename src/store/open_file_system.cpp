#include "base/error.h"
#include "store/file_system.h"
#include "store/gcs/gcs_file_system.h"
#include "store/retrier.h"

namespace fulmar::store {

std::shared_ptr<FileSystem> OpenFileSystem(const Url& url, const FileSystemOptions& options) {
  FileSystemOptions complete = options;
  if (!complete.retrier) complete.retrier = std::make_shared<Retrier>();
  if (url.scheme == "gs") return OpenGcsFileSystem(url, complete);
  throw Error(sqlstate::kBadParameter, "no store has the scheme {}", url.scheme);
}

}  // namespace fulmar::store
