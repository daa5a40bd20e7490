#include "copy/stores.h"

#include <algorithm>
#include <iterator>

namespace fulmar::copy {

store::FileSystem& Stores::Of(const store::Url& url) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<store::FileSystem>& opened = opened_[{url.scheme, url.authority}];
  if (!opened) opened = open_(url, options_);
  return *opened;
}

std::vector<store::FileStatus> ListWhole(store::FileSystem& files, const std::string& folder) {
  std::vector<store::FileStatus> entries;
  files.List(folder,
             [&](std::vector<store::FileStatus>& page) { std::ranges::move(page, std::back_inserter(entries)); });
  return entries;
}

}  // namespace fulmar::copy
