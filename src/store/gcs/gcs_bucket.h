#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "store/gcs/google_credentials.h"
#include "store/http/http_client.h"
#include "store/http/object_store.h"

namespace fulmar::store {

// One version of an object.
struct GcsObject {
  std::string key;
  std::string generation;
};

// An object to be made.
struct GcsTarget {
  std::string key;
  std::optional<int64_t> modified_ns;
  bool may_replace = true;
};

// The calls of Google Cloud Storage's JSON API on one bucket. Each is retried unless it says otherwise. A FileStatus
// is named by its whole key, and its version is the generation. Thread-safe.
class GcsBucket {
 public:
  GcsBucket(std::string name, std::shared_ptr<Retrier> retrier);

  std::string UrlOf(std::string_view key) const;
  Retrier& Retries() const { return *retrier_; }

  std::optional<FileStatus> Stat(const std::string& key);
  // A cleanup is sent even after a stop was requested.
  ObjectPage List(const ObjectQuery& query, bool is_cleanup = false);
  void Remove(const std::string& key, bool is_cleanup = false);
  // Tries once. The body is that range of the bytes as they are stored, even if they are gzip-encoded.
  std::unique_ptr<HttpResponse> Download(const std::string& key, const FileStatus& status, uint64_t offset,
                                         uint64_t size);

  // The store refuses bytes that don't have this checksum.
  void Insert(const GcsTarget& target, std::string_view bytes, uint32_t crc32c);
  // Tries once, and the store checks nothing.
  FileStatus Stream(const std::string& key, Reader& bytes, uint64_t size);
  FileStatus Compose(const std::string& key, std::span<const GcsObject> sources);
  // Copies an object of any bucket with its metadata, but for the time. Throws kFileChanged if that version is gone.
  FileStatus Rewrite(const GcsTarget& target, GcsBucket& from, const GcsObject& source);

 private:
  struct Answer;

  std::string ObjectUrl(std::string_view key) const;
  // Each of these tries once.
  std::unique_ptr<HttpResponse> Send(HttpRequest request);
  Answer Call(const HttpRequest& request, std::string_view action, std::string_view key);
  // Retries `create`. A name that is taken by these very bytes, after a try whose answer was lost, is no failure.
  FileStatus Create(const GcsTarget& target, uint64_t size, std::optional<uint32_t> crc32c,
                    const std::function<FileStatus()>& create);

  std::string name_;
  std::shared_ptr<Retrier> retrier_;
  std::string endpoint_;
  HttpClient http_;
  std::optional<GoogleCredentials> credentials_;  // An emulator gets none.
};

}  // namespace fulmar::store
