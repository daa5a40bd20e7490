#include "store/replace_file.h"

#include <fcntl.h>

#include "store/local_file.h"

namespace fulmar::store {

void ReplaceFile(const std::filesystem::path& path, std::string_view bytes) {
  const std::filesystem::path unfinished = path.string() + ".unfinished";
  LocalFile file(unfinished, O_WRONLY | O_CREAT | O_TRUNC);
  file.Write(bytes);
  file.Sync();
  std::filesystem::rename(unfinished, path);
  LocalFile(path.parent_path(), O_RDONLY | O_DIRECTORY).Sync();
}

}  // namespace fulmar::store
