// No bytes get a file's name before their checksum is known to be right. A small file is sent with its checksum, which
// the store verifies. A larger one goes to temporary objects, one for each part. These are composed into one, whose
// checksum is compared, and that is copied inside the store to the file's name.

#include "store/gcs/gcs_file_system.h"

#include <algorithm>
#include <future>
#include <unordered_set>

#include "store/checksum.h"
#include "store/errors.h"
#include "store/gcs/gcs_bucket.h"
#include "store/http/range_reader.h"
#include "store/surroundings.h"

namespace fulmar::store {
namespace {

constexpr uint64_t kLargestSmallFileBytes = 4 << 20;
constexpr size_t kMostComposed = 32;
constexpr size_t kRemovingThreads = 16;
constexpr Capabilities kCapabilities{.largest_part_bytes = uint64_t{5} << 40, .preferred_threads = 32};

GcsTarget TargetOf(const Upload& upload) {
  return {ObjectStore::KeyOf(upload.path), upload.attributes.modified_ns, upload.may_replace};
}

std::string PartKey(const Upload& upload, uint64_t index) { return fmt::format("{}.{}", upload.id, index); }

void RequireChecksum(const std::string& url, const FileStatus& stored, uint64_t size, uint32_t crc32c) {
  if (stored.size != size || stored.crc32c.value_or(crc32c) != crc32c) {
    throw Error(kChecksumMismatch, "the bytes of {} were damaged in transit: their checksum is not the store's", url);
  }
}

class GcsReader final : public RangeReader {
 public:
  GcsReader(GcsBucket& bucket, const std::string& key, FileStatus status, uint64_t offset, uint64_t size)
      : RangeReader(bucket.Retries(), bucket.UrlOf(key), status.size, offset, size),
        bucket_(bucket),
        key_(key),
        status_(std::move(status)) {}

 private:
  std::unique_ptr<ByteStream> Request(uint64_t offset, uint64_t size) override {
    return bucket_.Download(key_, status_, offset, size);
  }

  void CheckWhole(const Part& whole) override {
    RequireChecksum(bucket_.UrlOf(key_), status_, whole.size, whole.crc32c);
  }

  GcsBucket& bucket_;
  std::string key_;
  FileStatus status_;
};

// A part's receipt is the generation of its temporary object. With none, the file already has its name.
class GcsFileSystem final : public ObjectStore {
 public:
  GcsFileSystem(const Url& url, const FileSystemOptions& options) : bucket_(url.authority, options.retrier) {}

  const Capabilities& Can() const override { return kCapabilities; }
  std::string Canonical(const std::string& path) override { return bucket_.UrlOf(KeyOf(path)); }

  void List(const std::string& folder, const PageHandler& handle) override {
    // An emulator may give a prefix on several pages.
    std::unordered_set<std::string> folders;
    ObjectStore::List(folder, [&](std::vector<FileStatus>& page) {
      std::erase_if(page, [&](const FileStatus& entry) {
        return entry.kind == FileKind::kFolder && !folders.insert(entry.name).second;
      });
      handle(page);
    });
  }

  std::unique_ptr<FileReader> Open(const std::string& path, const FileStatus& status, uint64_t offset,
                                   uint64_t size) override {
    return std::make_unique<GcsReader>(bucket_, KeyOf(path), status, offset, size);
  }

  void CheckRead(const std::string& path, const FileStatus& status, std::span<const Part> parts) override {
    const std::optional<FileStatus> now = bucket_.Stat(KeyOf(path));
    if (!now || now->version != status.version) {
      throw Error(kFileChanged, "{} changed while it was being read", Canonical(path));
    }
    uint64_t size = 0;
    for (const Part& part : parts) size += part.size;
    RequireChecksum(Canonical(path), *now, size, CombineCrc32c(parts));
  }

  std::optional<std::string> Fingerprint(const std::string& /*path*/, const FileStatus& status) override {
    if (!status.crc32c) return std::nullopt;
    return fmt::format("crc32c:{:08x}:{}", *status.crc32c, status.size);
  }

  void BeginUpload(Upload& upload) override { upload.id = KeyOf(TemporaryPath(upload.path)); }

  uint64_t LargestWholeCopy(FileSystem& source) override {
    return dynamic_cast<GcsFileSystem*>(&source) != nullptr ? kCapabilities.largest_part_bytes : 0;
  }

  Part WritePart(const Upload& upload, uint64_t index, Reader& bytes) override {
    Part part = upload.PartAt(index);
    if (IsSmall(upload)) {
      const std::string content = ReadAll(upload, bytes);
      part.crc32c = bytes.Crc32c();
      bucket_.Insert(TargetOf(upload), content, part.crc32c);
      return part;
    }
    const FileStatus stored = bucket_.Stream(PartKey(upload, index), bytes, part.size);
    part.crc32c = bytes.Crc32c();
    part.receipt = stored.version;
    RequireChecksum(Canonical(upload.path), stored, part.size, part.crc32c);
    return part;
  }

  // The store copies only whole objects.
  std::optional<Part> CopyPart(const Upload& upload, uint64_t /*index*/, FileSystem& source, const std::string& path,
                               const FileStatus& status) override {
    auto* const other = dynamic_cast<GcsFileSystem*>(&source);
    if (other == nullptr || !status.crc32c || upload.PartCount() > 1) return std::nullopt;
    Publish(upload, other->bucket_, {KeyOf(path), status.version}, *status.crc32c);
    return Part{.size = status.size, .crc32c = *status.crc32c};
  }

  void Commit(const Upload& upload, std::span<const Part> parts) override {
    if (parts.front().receipt.empty()) return;
    const uint32_t crc32c = CombineCrc32c(parts);
    Publish(upload, bucket_, Join(upload, parts, crc32c), crc32c);
    Abort(upload);
  }

  void Abort(const Upload& upload) override {
    if (IsSmall(upload)) return;
    ObjectQuery query{.prefix = upload.id + '.', .is_recursive = true};
    do {
      ObjectPage page = bucket_.List(query, /*is_cleanup=*/true);
      std::vector<std::string> keys(page.objects.size());
      std::ranges::transform(page.objects, keys.begin(), &FileStatus::name);
      Remove(keys, /*is_cleanup=*/true);
      query.token = std::move(page.next_token);
    } while (!query.token.empty());
  }

 private:
  std::optional<FileStatus> StatObject(const std::string& key) override { return bucket_.Stat(key); }
  ObjectPage ListObjects(const ObjectQuery& query) override { return bucket_.List(query); }
  void WriteMarker(const std::string& key) override { bucket_.Insert({key}, "", 0); }
  void RemoveObjects(std::span<const std::string> keys) override { Remove(keys, /*is_cleanup=*/false); }

  static bool IsSmall(const Upload& upload) { return upload.PartCount() == 1 && upload.size <= kLargestSmallFileBytes; }

  std::string ReadAll(const Upload& upload, Reader& bytes) {
    // The spare byte lets the reader be asked for its end, which for an empty file is when it makes its checks.
    std::string content(upload.size + 1, '\0');
    size_t size = 0;
    while (const size_t count = bytes.Read(std::span(content).subspan(size))) size += count;
    if (size != upload.size) throw Error(kFileChanged, "the source of {} changed its size", Canonical(upload.path));
    content.pop_back();
    return content;
  }

  GcsObject Join(const Upload& upload, std::span<const Part> parts, uint32_t crc32c) {
    std::vector<GcsObject> pieces;
    pieces.reserve(parts.size());
    for (const Part& part : parts) pieces.push_back({PartKey(upload, pieces.size()), part.receipt});
    uint64_t next_index = parts.size();
    while (pieces.size() > 1) {
      std::vector<GcsObject> joined;
      for (size_t first = 0; first < pieces.size(); first += kMostComposed) {
        const auto group = std::span(pieces).subspan(first, std::min(kMostComposed, pieces.size() - first));
        const std::string key = PartKey(upload, next_index++);
        const FileStatus made = bucket_.Compose(key, group);
        if (group.size() == pieces.size()) RequireChecksum(Canonical(upload.path), made, upload.size, crc32c);
        joined.push_back({key, made.version});
      }
      pieces = std::move(joined);
    }
    return pieces.front();
  }

  void Publish(const Upload& upload, GcsBucket& from, const GcsObject& source, uint32_t crc32c) {
    // The copy has this condition too, but an emulator may ignore it there.
    if (!upload.may_replace && bucket_.Stat(KeyOf(upload.path))) {
      throw Error(kFileExists, "{} already exists", Canonical(upload.path));
    }
    RequireChecksum(Canonical(upload.path), bucket_.Rewrite(TargetOf(upload), from, source), upload.size, crc32c);
  }

  void Remove(std::span<const std::string> keys, bool is_cleanup) {
    std::vector<std::future<void>> removers;
    for (size_t first = 0; first < std::min(keys.size(), kRemovingThreads); ++first) {
      removers.push_back(std::async(first == 0 ? std::launch::deferred : std::launch::async, [&, first] {
        for (size_t index = first; index < keys.size(); index += kRemovingThreads)
          bucket_.Remove(keys[index], is_cleanup);
      }));
    }
    for (std::future<void>& remover : removers) remover.get();
  }

  GcsBucket bucket_;
};

}  // namespace

std::shared_ptr<FileSystem> OpenGcsFileSystem(const Url& url, const FileSystemOptions& options) {
  return std::make_shared<GcsFileSystem>(url, options);
}

}  // namespace fulmar::store
