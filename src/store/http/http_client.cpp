#include "store/http/http_client.h"

#include <array>
#include <cstdlib>
#include <mutex>

#include "store/http/http_connection.h"
#include "store/retrier.h"

namespace fulmar::store {

// The connections that carry no request.
class HttpConnections {
 public:
  HttpConnections(std::shared_ptr<Retrier> retrier, std::string authorities)
      : retrier_(std::move(retrier)), authorities_(std::move(authorities)) {
    [[maybe_unused]] static const CURLcode prepared = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (authorities_.empty()) authorities_ = DefaultAuthorities();
  }

  std::unique_ptr<HttpConnection> Take() {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) {
      lock.unlock();
      return std::make_unique<HttpConnection>(*retrier_, authorities_);
    }
    std::unique_ptr<HttpConnection> connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }

  void Return(std::unique_ptr<HttpConnection> connection) {
    connection->Finish();
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(connection));
  }

 private:
  std::shared_ptr<Retrier> retrier_;
  std::string authorities_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<HttpConnection>> idle_;
};

namespace {

class PooledResponse final : public HttpResponse {
 public:
  PooledResponse(HttpConnections& pool, const HttpRequest& request) : pool_(pool), connection_(pool.Take()) {
    connection_->Start(request);
  }
  ~PooledResponse() override { pool_.Return(std::move(connection_)); }

  int Status() const override { return connection_->Status(); }
  std::vector<std::string> Headers(const std::string& name) const override { return connection_->Headers(name); }
  size_t Read(std::span<char> buffer) override { return connection_->Read(buffer); }

 private:
  HttpConnections& pool_;
  std::unique_ptr<HttpConnection> connection_;
};

std::string Escape(std::string_view text, std::string_view spared) {
  std::string escaped;
  escaped.reserve(text.size());
  for (const char c : text) {
    const bool is_plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (is_plain || spared.find(c) != std::string_view::npos) {
      escaped += c;
    } else {
      escaped += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return escaped;
}

}  // namespace

std::optional<std::string> HttpResponse::Header(const std::string& name) const {
  std::vector<std::string> values = Headers(name);
  if (values.empty()) return std::nullopt;
  return std::move(values.front());
}

std::string HttpResponse::Text(size_t limit) {
  std::string text;
  std::array<char, 32 << 10> buffer;
  while (const size_t count = Read(buffer)) {
    if (text.size() + count > limit) throw Error(sqlstate::kLimitExceeded, "a store's answer is over {} bytes", limit);
    text.append(buffer.data(), count);
  }
  return text;
}

HttpClient::HttpClient(std::shared_ptr<Retrier> retrier, std::string authorities)
    : connections_(std::make_unique<HttpConnections>(std::move(retrier), std::move(authorities))) {}

HttpClient::~HttpClient() = default;

std::unique_ptr<HttpResponse> HttpClient::Send(const HttpRequest& request) {
  return std::make_unique<PooledResponse>(*connections_, request);
}

std::string DefaultAuthorities() {
  const char* file = std::getenv("SSL_CERT_FILE");
  if (file == nullptr) file = curl_version_info(CURLVERSION_NOW)->cainfo;
  return file == nullptr ? "" : file;
}

std::string EscapeUrlPart(std::string_view text) { return Escape(text, "-._~"); }

std::string EscapeUrlPath(std::string_view path) { return Escape(path, "-._~/"); }

}  // namespace fulmar::store
