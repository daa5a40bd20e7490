#include "ingest/rows/spool.h"

#include <fcntl.h>

namespace fulmar::ingest {

void Spool::Append(std::string_view bytes) {
  size_ += bytes.size();
  if (size_ > kMemoryBytes && file_ == nullptr) File();
  if (file_ != nullptr) {
    file_->Write(bytes);
  } else {
    memory_ += bytes;
  }
}

std::string_view Spool::View() {
  if (file_ == nullptr || size_ == 0) return memory_;
  if (mapped_.view.size() != size_) mapped_ = file_->Map(size_);
  return mapped_.view;
}

std::filesystem::path Spool::File() {
  if (folder_ == nullptr) folder_ = std::make_unique<ScratchFolder>(spill_directory_);
  std::filesystem::path path = folder_->Path() / "body";
  if (file_ == nullptr) {
    file_ = std::make_unique<store::LocalFile>(path, O_RDWR | O_CREAT | O_EXCL);
    file_->Write(std::exchange(memory_, {}));
  }
  return path;
}

}  // namespace fulmar::ingest
