#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "store/local_store.h"
#include "store/store.h"

namespace fulmar::store {

// Another store, with copies of its most recently used files in a local folder. The copies outlast the process, and
// any of them may be deleted at any time. A folder that can't be written only makes reading slower.
class CachedStore final : public Store {
 public:
  // The copies take at most `most_bytes`, or else there is only one. Nothing else may write to `folder`.
  CachedStore(std::shared_ptr<Store> origin, const std::filesystem::path& folder, uint64_t most_bytes);

  void Write(const std::string& name, std::string_view bytes) override;
  SharedBytes Read(const std::string& name) const override;
  SharedBytes ReadOriginal(const std::string& name) const override;
  std::vector<std::string> List(const std::string& folder) const override { return origin_->List(folder); }
  void Remove(const std::string& name) override;
  void CancelRemoval(const std::string& name) override { origin_->CancelRemoval(name); }
  std::string Location(const std::string& name) const override { return origin_->Location(name); }
  void OnEviction(const EvictionHandler& handle) override { on_eviction_ = handle; }

 private:
  struct Copy {
    uint64_t size = 0;
    std::atomic<int64_t> used_at = 0;
  };

  std::mutex& TurnFor(const std::string& name) const;
  std::optional<SharedBytes> ReadCopy(const std::string& name) const;
  void Keep(const std::string& name, std::string_view bytes) const;
  void MakeRoom(uint64_t bytes) const;
  void Discard(const std::string& name) const;

  const std::shared_ptr<Store> origin_;
  const std::filesystem::path folder_;
  const LocalStore local_;
  const uint64_t most_bytes_;
  EvictionHandler on_eviction_ = [](const std::string&) {};

  // Those who want one file take turns, so that it is fetched once.
  mutable std::array<std::mutex, 64> turns_;
  // Guards the two below, and changes of the names in the folder.
  mutable std::mutex mutex_;
  mutable std::unordered_map<std::string, std::shared_ptr<Copy>> copies_;
  mutable uint64_t bytes_ = 0;
  mutable std::atomic<bool> is_failing_ = false;
};

}  // namespace fulmar::store
