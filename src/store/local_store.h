#pragma once

#include <filesystem>
#include <functional>
#include <mutex>

#include "store/local_file.h"
#include "store/store.h"

namespace fulmar::store {

// Files under one folder of a local disk. Folders are made as files need them.
class LocalStore final : public Store {
 public:
  // Larger files are mapped. A mapping costs more than a small read, and a process may have only so many.
  static constexpr size_t kLargestCopiedBytes = size_t{16} << 10;

  explicit LocalStore(const std::filesystem::path& root);

  void Write(const std::string& name, std::string_view bytes) override;
  // A large file goes round the page cache where the file system can. Filling the cache with it would cost more than
  // the rest of receiving it, and push out what queries use.
  void WriteCold(const std::string& name, std::string_view bytes) override;
  SharedBytes Read(const std::string& name) const override;
  std::vector<std::string> List(const std::string& folder) const override;
  void Remove(const std::string& name) override;
  std::string Location(const std::string& name) const override;

 private:
  void Create(const std::string& name, const std::function<void(LocalFile&, const std::filesystem::path&)>& fill);
  // Throws for a name that would lead out of the root.
  std::filesystem::path PathOf(const std::string& name) const;

  std::filesystem::path root_;
  // Keeps a writer from finding a folder that another has made and not yet synced.
  std::mutex folders_mutex_;
};

}  // namespace fulmar::store
