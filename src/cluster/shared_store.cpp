#include "cluster/shared_store.h"

#include "table/rollup_store.h"

namespace fulmar::cluster {

SharedStore::SharedStore(std::shared_ptr<store::Store> storage, const NodeOptions& options)
    : storage_(std::move(storage)), own_(std::make_shared<store::LocalStore>(options.scratch_folder)) {
  // An earlier process may have served another cluster.
  std::filesystem::remove_all(options.scratch_folder / table::kRollupFolder);
  auto remote = std::dynamic_pointer_cast<store::RemoteStore>(storage_);
  if (!remote) return;
  store::BlockCacheLimits limits;
  limits.disk_bytes = options.cache_disk_bytes.value_or(limits.disk_bytes);
  limits.memory_bytes = options.cache_memory_bytes.value_or(limits.disk_bytes);
  cache_ = std::make_shared<store::BlockCache>(std::move(remote), options.scratch_folder / "blocks", limits);
}

store::Store& SharedStore::Holder(const std::string& name) const {
  return name.starts_with(table::kRollupFolder) ? *own_ : *storage_;
}

SharedBytes SharedStore::Open(const std::string& name) const {
  return cache_ && &Holder(name) == storage_.get() ? cache_->Open(name) : Read(name);
}

void SharedStore::Remove(const std::string& name) {
  if (&Holder(name) == own_.get()) return own_->Remove(name);
  if (cache_) cache_->Discard(name);
}

void SharedStore::OnEviction(const EvictionHandler& handle) {
  if (cache_) cache_->OnEviction(handle);
}

}  // namespace fulmar::cluster
