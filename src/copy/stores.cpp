#include "copy/stores.h"

namespace fulmar::copy {

store::FileSystem& Stores::Of(const store::Url& url) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<store::FileSystem>& opened = opened_[{url.scheme, url.authority}];
  if (!opened) opened = open_(url, options_);
  return *opened;
}

}  // namespace fulmar::copy
