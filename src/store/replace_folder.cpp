#include "store/replace_folder.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace fulmar::store {

void ReplaceFolder(FileSystem& store, const std::string& path, const std::string& next, const std::string& spare) {
  constexpr unsigned kRenameExchange = 2;
  const bool is_disk = store.Can().has_links;
  if (is_disk && syscall(SYS_renameat2, AT_FDCWD, next.c_str(), AT_FDCWD, path.c_str(), kRenameExchange) == 0) return;
  store.RemoveFolder(spare);
  store.Stat(path) ? store.Rename(path, spare) : store.MakeFolder(std::string(ParentOf(path)));
  store.Rename(next, path);
}

}  // namespace fulmar::store
