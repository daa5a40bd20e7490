#pragma once

#include <memory>

#include "cluster/options.h"
#include "store/local_store.h"
#include "store/storage/block_cache.h"

namespace fulmar::cluster {

// The storage as one server's tables see it. Tablets are read through a cache unless the storage is a folder, and only
// the GarbageCollector removes them. The groups of rollups, which each root derives for itself, lie in the scratch
// folder.
class SharedStore final : public store::Store {
 public:
  SharedStore(std::shared_ptr<store::Store> storage, const NodeOptions& options);

  void Write(const std::string& name, std::string_view bytes) override { Holder(name).Write(name, bytes); }
  SharedBytes Read(const std::string& name) const override { return Holder(name).Read(name); }
  SharedBytes Open(const std::string& name) const override;
  std::vector<std::string> List(const std::string& folder) const override { return Holder(folder).List(folder); }
  void Remove(const std::string& name) override;
  std::string Location(const std::string& name) const override { return Holder(name).Location(name); }
  void OnEviction(const EvictionHandler& handle) override;

  // Null for a folder.
  const store::BlockCache* Cache() const { return cache_.get(); }

 private:
  store::Store& Holder(const std::string& name) const;

  const std::shared_ptr<store::Store> storage_;
  const std::shared_ptr<store::Store> own_;
  std::shared_ptr<store::BlockCache> cache_;
};

}  // namespace fulmar::cluster
