#include "store/s3/uploads.h"

#include <algorithm>
#include <set>

#include "store/checksum.h"
#include "store/http/digests.h"
#include "store/http/object_store.h"
#include "store/s3/checked_body.h"
#include "store/s3/object.h"

namespace fulmar::store::s3 {
namespace {

constexpr const char* kUseCrc32c = "x-amz-checksum-algorithm: CRC32C";
constexpr const char* kOfFullObject = "x-amz-checksum-type: FULL_OBJECT";
constexpr const char* kOnlyIfAbsent = "If-None-Match: *";

std::string PartList(std::span<const Part> parts, bool with_crc32c) {
  pugi::xml_document document;
  pugi::xml_node list = document.append_child("CompleteMultipartUpload");
  for (size_t i = 0; i < parts.size(); ++i) {
    pugi::xml_node entry = list.append_child("Part");
    entry.append_child("PartNumber").text() = i + 1;
    entry.append_child("ETag").text() = parts[i].receipt.c_str();
    if (with_crc32c) entry.append_child("ChecksumCRC32C").text() = EncodeCrc(parts[i].crc32c).c_str();
  }
  return ToText(document);
}

struct Unfinished {
  std::set<std::pair<std::string, std::string>> keys_and_ids;
  bool is_from_minio = false;
};

// Adds the uploads that the store lists for `prefix`, if they are at or under `path`.
void ListUnfinished(Bucket& bucket, const std::string& prefix, const std::string& path, Unfinished& found) {
  Call call("GET", "", {{"uploads", ""}, {"encoding-type", "url"}, {"prefix", prefix}});
  while (true) {
    const pugi::xml_document document = bucket.Retries().Run([&] {
      const std::unique_ptr<HttpResponse> response = bucket.Send(call);
      found.is_from_minio = response->Header("Server").value_or("").starts_with("MinIO");
      return bucket.Parse(call, *response, "ListMultipartUploadsResult");
    });
    const pugi::xml_node page = document.document_element();
    for (const pugi::xml_node upload : page.children("Upload")) {
      const std::string key = ListedKey(page, upload.child("Key"));
      if (IsWithin('/' + key, path)) found.keys_and_ids.emplace(key, upload.child_value("UploadId"));
    }
    if (!page.child("IsTruncated").text().as_bool()) return;
    call.query["key-marker"] = ListedKey(page, page.child("NextKeyMarker"));
    call.query["upload-id-marker"] = page.child_value("NextUploadIdMarker");
  }
}

Unfinished FindUnfinished(Bucket& bucket, const std::string& path) {
  Unfinished found;
  ListUnfinished(bucket, ObjectStore::KeyOf(path), path, found);
  if (!found.is_from_minio) return found;
  // MinIO takes a prefix for a whole key. With none, it lists the uploads of every bucket, so each key is asked again.
  Unfinished anywhere;
  ListUnfinished(bucket, "", path, anywhere);
  if (path == "/") found = {};
  for (const auto& [key, id] : anywhere.keys_and_ids) ListUnfinished(bucket, key, path, found);
  return found;
}

}  // namespace

void Uploads::DescribeNewObject(const Upload& upload, Call& call) const {
  call.headers = bucket_.Setup().encryption_headers;
  if (upload.attributes.modified_ns) call.headers.push_back(TimeHeader(*upload.attributes.modified_ns));
}

Call Uploads::PartCall(const Upload& upload, uint64_t index) const {
  Call call("PUT", ObjectStore::KeyOf(upload.path));
  if (upload.PartCount() > 1) {
    call.query = {{"partNumber", std::to_string(index + 1)}, {"uploadId", upload.id}};
    return call;
  }
  DescribeNewObject(upload, call);
  if (!upload.may_replace) call.headers.emplace_back(kOnlyIfAbsent);
  return call;
}

void Uploads::Begin(Upload& upload) {
  if (upload.PartCount() == 1) return;
  Call call("POST", ObjectStore::KeyOf(upload.path), {{"uploads", ""}});
  DescribeNewObject(upload, call);
  if (bucket_.Setup().sends_crc32c) call.headers.insert(call.headers.end(), {kUseCrc32c, kOfFullObject});
  upload.id = bucket_.Retries().Run([&]() -> std::string {
    return bucket_.Ask(call, "InitiateMultipartUploadResult").document_element().child_value("UploadId");
  });
  if (upload.id.empty())
    throw Error(sqlstate::kProtocolViolation, "the upload of {} has no id", bucket_.UrlOf(call.key));
}

Part Uploads::WritePart(const Upload& upload, uint64_t index, Reader& bytes) {
  const Part range = upload.PartAt(index);
  Part part = PutChecked(bucket_, PartCall(upload, index), bytes, range.size);
  part.offset = range.offset;
  return part;
}

std::optional<Part> Uploads::CopyPart(const Upload& upload, uint64_t index, Bucket& source, const std::string& key,
                                      const FileStatus& status) {
  const bool is_whole = upload.PartCount() == 1;
  // Some stores ignore a condition on the target of a copy.
  if (is_whole ? !upload.may_replace : !copies_parts_) return std::nullopt;
  Call call = PartCall(upload, index);
  call.headers.push_back(fmt::format("x-amz-copy-source: /{}/{}", source.Setup().bucket, EscapeUrlPath(key)));
  call.headers.push_back("x-amz-copy-source-if-match: " + status.version);
  try {
    if (is_whole) return CopyWhole(upload, call, source, key, status);
    Part part = upload.PartAt(index);
    call.headers.push_back(
        fmt::format("x-amz-copy-source-range: bytes={}-{}", part.offset, part.offset + part.size - 1));
    const pugi::xml_document result = bucket_.Retries().Run([&] { return bucket_.Ask(call, "CopyPartResult"); });
    const std::optional<uint32_t> crc32c = DecodeCrc32(result.document_element().child_value("ChecksumCRC32C"));
    if (crc32c) {
      part.crc32c = *crc32c;
      part.receipt = result.document_element().child_value("ETag");
      return part;
    }
  } catch (const Error& error) {
    // The target's keys may lack the right to read the source, and MinIO can't give a copied part a checksum.
    const SqlState state = error.State();
    if (state != sqlstate::kPermissionDenied && state != sqlstate::kBadParameter && state != sqlstate::kUnsupported)
      throw;
  }
  if (!is_whole) copies_parts_ = false;
  return std::nullopt;
}

Part Uploads::CopyWhole(const Upload& upload, Call& call, Bucket& source, const std::string& key,
                        const FileStatus& status) {
  const std::optional<Object> original = HeadObject(source, key);
  if (!original) throw Error(sqlstate::kUndefinedFile, "{} does not exist", source.UrlOf(key));
  call.headers.emplace_back("x-amz-metadata-directive: REPLACE");
  if (bucket_.Setup().sends_crc32c) call.headers.emplace_back(kUseCrc32c);
  const pugi::xml_document document = bucket_.Retries().Run([&] { return bucket_.Ask(call, "CopyObjectResult"); });
  const pugi::xml_node result = document.document_element();
  const std::optional<uint32_t> copied = DecodeCrc32(result.child_value("ChecksumCRC32C"));
  const std::optional<uint32_t> wanted = original->status.crc32c ? original->status.crc32c : status.crc32c;
  if (copied && wanted && copied != wanted) {
    throw Error(kChecksumMismatch, "{} differs from {}", bucket_.UrlOf(call.key), source.UrlOf(key));
  }
  return {.size = upload.size, .crc32c = copied.value_or(wanted.value_or(0)), .receipt = result.child_value("ETag")};
}

void Uploads::Commit(const Upload& upload, std::span<const Part> parts) {
  if (parts.size() != upload.PartCount()) {
    throw Error(kChecksumMismatch, "the upload of {} lacks parts", bucket_.UrlOf(ObjectStore::KeyOf(upload.path)));
  }
  if (parts.size() == 1) return;
  const uint32_t crc32c = CombineCrc32c(parts);
  const std::string body = PartList(parts, bucket_.Setup().sends_crc32c);
  Call call("POST", ObjectStore::KeyOf(upload.path), {{"uploadId", upload.id}});
  call.body = body;
  if (bucket_.Setup().sends_crc32c) {
    call.headers = {kOfFullObject, "x-amz-checksum-crc32c: " + EncodeCrc(crc32c),
                    fmt::format("x-amz-mp-object-size: {}", upload.size)};
  }
  if (!upload.may_replace) call.headers.emplace_back(kOnlyIfAbsent);
  Complete(call, upload, crc32c);
}

void Uploads::Complete(const Call& call, const Upload& upload, uint32_t crc32c) {
  unsigned attempts = 0;
  try {
    bucket_.Retries().Run([&] {
      ++attempts;
      bucket_.Ask(call, "CompleteMultipartUploadResult");
    });
  } catch (const Error& error) {
    // An attempt whose answer was lost may have done the work.
    if (attempts == 1 || (error.State() != sqlstate::kUndefinedFile && error.State() != kFileExists)) throw;
    const std::optional<Object> object = HeadObject(bucket_, call.key);
    if (!object || object->status.size != upload.size || object->status.crc32c != crc32c) throw;
  }
}

void Uploads::Abort(const std::string& key, const std::string& id) {
  Call call("DELETE", key, {{"uploadId", id}});
  call.is_cleanup = true;
  try {
    bucket_.Retries().Run([&] { bucket_.Send(call); });
  } catch (const Error& error) {
    if (error.State() != sqlstate::kUndefinedFile) throw;
  }
}

uint64_t Uploads::AbortAllWithin(const std::string& path) {
  const Unfinished found = FindUnfinished(bucket_, path);
  for (const auto& [key, id] : found.keys_and_ids) Abort(key, id);
  return found.keys_and_ids.size();
}

}  // namespace fulmar::store::s3
