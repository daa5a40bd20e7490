#include "base/error.h"
#include "store/file_system.h"
#include "store/retrier.h"

namespace fulmar::store {

std::shared_ptr<FileSystem> OpenFileSystem(const Url& url, const FileSystemOptions& options) {
  FileSystemOptions complete = options;
  if (!complete.retrier) complete.retrier = std::make_shared<Retrier>();
  throw Error(sqlstate::kBadParameter, "no store has the scheme {}", url.scheme);
}

}  // namespace fulmar::store
