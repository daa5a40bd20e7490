#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "store/file_system.h"

namespace fulmar::copy {

using StoreOpener =
    std::function<std::shared_ptr<store::FileSystem>(const store::Url&, const store::FileSystemOptions&)>;

// The stores of a job, each opened when it is first asked for. Thread-safe.
class Stores {
 public:
  explicit Stores(store::FileSystemOptions options, StoreOpener open = store::OpenFileSystem)
      : options_(std::move(options)), open_(std::move(open)) {}

  // Lasts as long as this object.
  store::FileSystem& Of(const store::Url& url);

 private:
  store::FileSystemOptions options_;
  StoreOpener open_;
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<store::FileSystem>> opened_;
};

// All that FileSystem::List gives, for a folder that is small enough to hold in memory.
std::vector<store::FileStatus> ListWhole(store::FileSystem& files, const std::string& folder);

}  // namespace fulmar::copy
