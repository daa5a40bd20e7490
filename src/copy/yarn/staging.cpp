#include "copy/yarn/staging.h"

#include <algorithm>
#include <chrono>

#include "base/log.h"
#include "copy/stores.h"
#include "store/checksum.h"
#include "store/retrier.h"

namespace fulmar::copy::yarn {
namespace {

constexpr size_t kReadBytes = size_t{1} << 20;

class PieceReader final : public store::Reader {
 public:
  explicit PieceReader(std::span<const std::string_view> pieces) : later_(pieces) {}

  size_t Read(std::span<char> buffer) override {
    for (; current_.empty() && !later_.empty(); later_ = later_.subspan(1)) current_ = later_.front();
    const size_t size = current_.copy(buffer.data(), buffer.size());
    crc32c_ = store::ExtendCrc32c(crc32c_, current_.substr(0, size));
    current_.remove_prefix(size);
    return size;
  }

  uint32_t Crc32c() const override { return crc32c_; }

 private:
  std::string_view current_;
  std::span<const std::string_view> later_;
  uint32_t crc32c_ = 0;
};

// YARN refuses a file whose time is not the one that it was told, and Java may see only whole seconds on a disk.
int64_t ThisSecondInNanoseconds() {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  return std::chrono::nanoseconds(now.time_since_epoch()).count();
}

}  // namespace

void ReadPieces(store::FileSystem& files, const std::string& path, const store::FileStatus& status,
                const std::function<void(std::string_view)>& take) {
  const std::unique_ptr<store::FileReader> reader = files.Open(path, status, 0, status.size);
  std::string buffer(std::min<uint64_t>(status.size + 1, kReadBytes), '\0');
  while (const size_t size = reader->Read(buffer)) take({buffer.data(), size});
}

StagingFolder::StagingFolder(store::Url url, const store::FileSystemOptions& options)
    : url_(std::move(url)),
      files_(store::OpenFileSystem(url_, options)),
      retrier_(options.retrier ? options.retrier : std::make_shared<store::Retrier>()) {
  if (!files_->Can().has_folders) {
    throw Error(sqlstate::kBadParameter, "{} can't be the staging folder; use HDFS or a shared disk", ToString(url_));
  }
}

StagingFolder StagingFolder::Child(std::string_view name) const {
  StagingFolder child = *this;
  child.url_.path = store::JoinPath(url_.path, name);
  return child;
}

std::vector<store::FileStatus> StagingFolder::List() const { return ListWhole(*files_, url_.path); }

void StagingFolder::Create() const {
  files_->MakeFolder(url_.path);
  files_->SetAttributes(url_.path, store::FileKind::kFolder, {.permissions = 0700});
}

void StagingFolder::Discard() const {
  try {
    files_->RemoveFolder(url_.path);
  } catch (const Error& error) {
    Log(LogLevel::kWarning, "a staging folder is left: {}", error.what());
  }
}

void StagingFolder::Write(std::string_view name, const std::vector<std::string_view>& pieces, bool may_replace) const {
  store::Upload upload{.path = store::JoinPath(url_.path, name),
                       .attributes = {.modified_ns = ThisSecondInNanoseconds(), .permissions = 0600},
                       .may_replace = may_replace};
  for (const std::string_view piece : pieces) upload.size += piece.size();
  upload.part_bytes = std::max<uint64_t>(upload.size, 1);
  files_->BeginUpload(upload);
  try {
    const store::Part part = retrier_->Run([&] {
      PieceReader reader(pieces);
      return files_->WritePart(upload, 0, reader);
    });
    files_->Commit(upload, {&part, 1});
  } catch (const Error& error) {
    files_->Abort(upload);
    if (error.State() != store::kFileExists) throw;
  }
  files_->Sync(url_.path);
}

std::optional<std::string> StagingFolder::Read(std::string_view name) const {
  const std::string path = store::JoinPath(url_.path, name);
  const std::optional<store::FileStatus> status = files_->Stat(path);
  if (!status) return std::nullopt;
  std::string bytes;
  bytes.reserve(status->size);
  ReadPieces(*files_, path, *status, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

bool StagingFolder::Has(std::string_view name) const {
  return files_->Stat(store::JoinPath(url_.path, name)).has_value();
}

StagedFile StagingFolder::Locate(std::string_view name) const {
  const store::Url url = Child(name).url_;
  const std::optional<store::FileStatus> status = files_->Stat(url.path);
  if (!status) throw Error(sqlstate::kUndefinedFile, "{} has been removed", ToString(url));
  return {url, status->size, status->attributes.modified_ns.value_or(0) / 1'000'000};
}

std::string StagingFolder::Remembered(std::string_view name, const std::function<std::string()>& compute) const {
  if (std::optional<std::string> known = Read(name)) return std::move(*known);
  std::string value = compute();
  Write(name, {value});
  return value;
}

}  // namespace fulmar::copy::yarn
