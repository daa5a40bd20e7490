#include "store/storage/remote_store.h"

#include <gtest/gtest.h>

#include "temporary_folder.h"

namespace fulmar::store {
namespace {

TEST(RemoteStore, AnOldRemovalSparesAFileWhoseNameIsUsedAgain) {
  constexpr size_t kFiles = 50;
  const TemporaryFolder folder;
  const Url root = ParseUrl(folder.Path().string());
  {
    RemoteStore store(root);
    for (size_t file = 0; file < kFiles; ++file) {
      const std::string name = "tablets/" + std::to_string(file);
      store.Write(name, "bytes");
      store.Remove(name);
      store.CancelRemoval(name);
      WriteOnce(store, name, "bytes");
    }
  }
  EXPECT_EQ(RemoteStore(root).List("tablets").size(), kFiles);
}

}  // namespace
}  // namespace fulmar::store
