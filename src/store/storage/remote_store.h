#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "store/file_system.h"
#include "store/store.h"

namespace fulmar::store {

// Files under one folder of a FileSystem. Each is moved whole, and verified. A store that stays out of reach for more
// than a moment gives sqlstate::kIoError. A write that fails so may still have made its file.
class RemoteStore final : public Store {
 public:
  explicit RemoteStore(Url root);
  // Makes a last try at the removals that wait.
  ~RemoteStore() override;

  void Write(const std::string& name, std::string_view bytes) override;
  SharedBytes Read(const std::string& name) const override;
  std::vector<std::string> List(const std::string& folder) const override;
  // Returns at once, since a query may be the last user of a file. A thread does the work, and outwaits an outage.
  void Remove(const std::string& name) override;
  void CancelRemoval(const std::string& name) override;
  std::string Location(const std::string& name) const override;

  // For reading a file in parts. The second checks no checksum.
  FileStatus Status(const std::string& name) const;
  std::string ReadRange(const std::string& name, const FileStatus& status, uint64_t offset, uint64_t size) const;

  // Removes what killed writers have left in `folder`. Nothing may be writing there.
  void RemoveUnfinished(const std::string& folder);

 private:
  std::string PathOf(const std::string& name) const;
  void Send(const std::string& path, std::string_view bytes);
  std::string Fetch(const std::string& name) const;
  std::vector<FileStatus> Files(const std::string& folder) const;
  void RemoveInTurn(const std::stop_token& stop);

  const Url root_;
  const std::shared_ptr<Retrier> retrier_;
  const std::shared_ptr<FileSystem> files_;

  std::mutex mutex_;
  std::condition_variable_any has_removals_;
  std::vector<std::string> removals_;
  // Those that the thread is trying now. Only it changes them.
  std::vector<std::string> trying_;
  std::condition_variable has_tried_;
  std::jthread remover_;
};

}  // namespace fulmar::store
