#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/file_system.h"
#include "store/http/byte_stream.h"

namespace fulmar::store {

class HttpConnections;

// What Amazon's Signature Version 4 is made from.
struct AwsSigner {
  std::string scope;  // As in "eu-west-2:s3".
  std::string key_id;
  std::string secret;
};

struct HttpRequest {
  std::string method = "GET";
  std::string url;                   // Already escaped, and sent as it is.
  std::vector<std::string> headers;  // As in "Range: bytes=0-9". One that holds a line break is refused.
  // The body is `body`, or `stream_size` bytes of `stream`, whose errors pass through and break off the request.
  std::string_view body;
  Reader* stream = nullptr;
  uint64_t stream_size = 0;
  bool negotiate = false;  // Answer a challenge with Kerberos, from the user's ticket cache.
  std::optional<AwsSigner> signer;
  bool is_cleanup = false;  // It is sent even after a stop, but then given only a few seconds.
};

// An answer whose status and headers have arrived, and whose body is read as sent. It must not outlive its client.
class HttpResponse : public ByteStream {
 public:
  virtual int Status() const = 0;
  virtual std::vector<std::string> Headers(const std::string& name) const = 0;
  std::optional<std::string> Header(const std::string& name) const;
  // The rest of the body. Throws sqlstate::kLimitExceeded past `limit` bytes.
  std::string Text(size_t limit = size_t{256} << 20);
};

// Keeps connections open between requests. Thread-safe.
class HttpClient {
 public:
  // The retrier gives the stall limit and the stop. `authorities` is a PEM file to trust instead of the system's.
  explicit HttpClient(std::shared_ptr<Retrier> retrier, std::string authorities = "");
  ~HttpClient();

  // Tries once and follows no redirect. A connection that fails or stalls throws kUnavailable, with the URL less its
  // query, which may hold a secret. Any status is an answer.
  std::unique_ptr<HttpResponse> Send(const HttpRequest& request);

 private:
  std::unique_ptr<HttpConnections> connections_;
};

// The PEM file that a client trusts unless it is given another: SSL_CERT_FILE, or else libcurl's own. May be empty.
std::string DefaultAuthorities();

// Percent-encodes all but letters, digits and "-._~". The second also leaves '/'.
std::string EscapeUrlPart(std::string_view text);
std::string EscapeUrlPath(std::string_view path);

}  // namespace fulmar::store
