#include "store/s3/s3_file_system.h"

#include <algorithm>

#include "store/http/digests.h"
#include "store/http/object_store.h"
#include "store/s3/bucket.h"
#include "store/s3/download.h"
#include "store/s3/object.h"
#include "store/s3/uploads.h"

namespace fulmar::store::s3 {
namespace {

constexpr uint64_t kMiB = 1 << 20;
constexpr uint64_t kLargestRequestBytes = 5120 * kMiB;
constexpr size_t kMostKeysToDelete = 1000;

ObjectPage ReadPage(pugi::xml_node listing) {
  ObjectPage page;
  for (const pugi::xml_node entry : listing.children("Contents")) {
    FileStatus& object = page.objects.emplace_back();
    object.name = ListedKey(listing, entry.child("Key"));
    object.size = entry.child("Size").text().as_ullong();
    object.version = entry.child_value("ETag");
    object.attributes.modified_ns = ParseIsoTime(entry.child_value("LastModified"));
  }
  for (const pugi::xml_node entry : listing.children("CommonPrefixes")) {
    page.prefixes.push_back(ListedKey(listing, entry.child("Prefix")));
  }
  page.next_token = listing.child_value("NextContinuationToken");
  return page;
}

bool FitsInXml(const std::string& key) {
  return std::ranges::none_of(key, [](unsigned char c) { return c < ' '; });
}

class S3FileSystem final : public ObjectStore {
 public:
  S3FileSystem(Settings settings, const std::shared_ptr<Retrier>& retrier) : bucket_(std::move(settings), retrier) {
    can_.smallest_part_bytes = 5 * kMiB;
    can_.largest_part_bytes = kLargestRequestBytes;
    // An MD5 goes ahead of its bytes, so each thread then holds a part in memory.
    can_.preferred_part_bytes = (bucket_.Setup().sends_crc32c ? 64 : 8) * kMiB;
    can_.most_parts = 10'000;
    can_.preferred_threads = 32;
  }

  const Capabilities& Can() const override { return can_; }
  std::string Canonical(const std::string& path) override { return bucket_.UrlOf(KeyOf(path)); }

  std::unique_ptr<FileReader> Open(const std::string& path, const FileStatus& status, uint64_t offset,
                                   uint64_t size) override {
    return OpenObject(bucket_, KeyOf(path), status, offset, size);
  }

  void CheckRead(const std::string& path, const FileStatus& status, std::span<const Part> parts) override {
    CheckRanges(bucket_, KeyOf(path), status, parts);
  }

  bool ChecksRanges(const std::string& path) override {
    const std::optional<Object> object = HeadObject(bucket_, KeyOf(path));
    return !object || object->checksum.kind != WholeChecksum::Kind::kMd5;
  }

  // An ETag is a digest of the bytes, of the parts' digests, or of nothing that another object has.
  std::optional<std::string> Fingerprint(const std::string&, const FileStatus& status) override {
    const size_t digest_bytes = status.version.find_first_of("-\"", 1) - 1;
    if (status.version.empty() || !Md5OfEtag(status.version.substr(1, digest_bytes))) return std::nullopt;
    return status.version;
  }

  void BeginUpload(Upload& upload) override { uploads_.Begin(upload); }

  Part WritePart(const Upload& upload, uint64_t index, Reader& bytes) override {
    return uploads_.WritePart(upload, index, bytes);
  }

  uint64_t LargestWholeCopy(FileSystem& source) override { return BucketBeside(source) ? kLargestRequestBytes : 0; }

  std::optional<Part> CopyPart(const Upload& upload, uint64_t index, FileSystem& source, const std::string& path,
                               const FileStatus& status) override {
    Bucket* const other = BucketBeside(source);
    return other ? uploads_.CopyPart(upload, index, *other, KeyOf(path), status) : std::nullopt;
  }

  void Commit(const Upload& upload, std::span<const Part> parts) override { uploads_.Commit(upload, parts); }

  void Abort(const Upload& upload) override {
    if (!upload.id.empty()) uploads_.Abort(KeyOf(upload.path), upload.id);
  }

  uint64_t AbortHiddenUploads(const std::string& path) override { return uploads_.AbortAllWithin(path); }

 private:
  // The bucket of `source`, if that is behind the same endpoint.
  Bucket* BucketBeside(FileSystem& source) const {
    auto* const other = dynamic_cast<S3FileSystem*>(&source);
    return other && other->bucket_.Setup().endpoint == bucket_.Setup().endpoint ? &other->bucket_ : nullptr;
  }

  std::optional<FileStatus> StatObject(const std::string& key) override {
    std::optional<Object> object = HeadObject(bucket_, key);
    if (!object) return std::nullopt;
    return std::move(object->status);
  }

  ObjectPage ListObjects(const ObjectQuery& query) override {
    Call call("GET", "", {{"list-type", "2"}, {"encoding-type", "url"}, {"prefix", query.prefix}});
    call.query["max-keys"] = std::to_string(query.limit);
    if (!query.is_recursive) call.query["delimiter"] = "/";
    if (!query.token.empty()) call.query["continuation-token"] = query.token;
    const pugi::xml_document document = bucket_.Retries().Run([&] { return bucket_.Ask(call, "ListBucketResult"); });
    ObjectPage page = ReadPage(document.document_element());
    if (!document.document_element().child("IsTruncated").text().as_bool(true)) {
      page.next_token.clear();
    } else if (page.next_token.empty() || page.next_token == query.token) {
      throw Error(sqlstate::kProtocolViolation, "the listing of {} breaks off with no way to go on",
                  bucket_.UrlOf(query.prefix));
    }
    return page;
  }

  void WriteMarker(const std::string& key) override {
    Call call("PUT", key);
    call.headers = bucket_.Setup().encryption_headers;
    bucket_.Retries().Run([&] { bucket_.Send(call); });
  }

  void RemoveObjects(std::span<const std::string> keys) override {
    std::vector<std::string> batch;
    for (const std::string& key : keys) {
      if (FitsInXml(key)) {
        batch.push_back(key);
      } else {
        bucket_.Retries().Run([&] { bucket_.Send(Call("DELETE", key)); });
      }
      if (batch.size() == kMostKeysToDelete || (&key == &keys.back() && !batch.empty())) {
        bucket_.Retries().Run([&] { RemoveBatch(batch); });
      }
    }
  }

  // Leaves in `keys` those that are still to be removed.
  void RemoveBatch(std::vector<std::string>& keys) {
    pugi::xml_document request;
    pugi::xml_node list = request.append_child("Delete");
    list.append_child("Quiet").text() = true;
    for (const std::string& key : keys) list.append_child("Object").append_child("Key").text() = key.c_str();
    const std::string body = ToText(request);
    Call call("POST", "", {{"delete", ""}});
    call.body = body;
    call.headers = {"Content-MD5: " + Base64(Md5().Add(body).Finish())};
    const pugi::xml_document result = bucket_.Ask(call, "DeleteResult");

    keys.clear();
    std::optional<Error> passing;
    for (const pugi::xml_node entry : result.document_element().children("Error")) {
      const Error error = bucket_.Refusal(Call("DELETE", entry.child_value("Key")), 200, entry);
      if (error.State() == sqlstate::kUndefinedFile) continue;
      if (error.State() != kUnavailable) throw Error(error);
      keys.emplace_back(entry.child_value("Key"));
      passing = error;
    }
    if (passing) throw Error(*passing);
  }

  Bucket bucket_;
  Uploads uploads_{bucket_};
  Capabilities can_;
};

}  // namespace

std::shared_ptr<FileSystem> OpenBucket(const std::string& name, const FileSystemOptions& options) {
  return std::make_shared<S3FileSystem>(ReadSettings(name, options.properties), options.retrier);
}

}  // namespace fulmar::store::s3
