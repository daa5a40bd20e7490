#include "store/http/http_connection.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/version.h"
#include "store/retrier.h"

namespace fulmar::store {
namespace {

// Large enough to make system calls rare, and small enough to stay in the processor's cache.
constexpr long kBufferBytes = 256 << 10;
constexpr int kStopCheckMs = 100;
constexpr std::chrono::seconds kCleanupGrace{10};

SqlState StateOf(CURLcode code) {
  switch (code) {
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_SSL_CACERT_BADFILE:
      return sqlstate::kBadParameter;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_AUTH_ERROR:
    case CURLE_LOGIN_DENIED:
      return sqlstate::kPermissionDenied;
    default:
      return kUnavailable;
  }
}

uint64_t BodySize(const HttpRequest& request) { return request.stream ? request.stream_size : request.body.size(); }

}  // namespace

HttpConnection::HttpConnection(const Retrier& retrier, const std::string& authorities)
    : retrier_(retrier), authorities_(authorities) {
  if (!multi_ || !easy_ || !url_)
    throw Error(sqlstate::kIoError, "can't open a connection: out of memory or of open files");
}

HttpConnection::~HttpConnection() { Finish(); }

void HttpConnection::Start(const HttpRequest& request) {
  request_ = &request;
  address_ = std::string_view(request.url).substr(0, request.url.find('?'));
  is_cleanup_ = request.is_cleanup;
  sent_ = received_ = filled_ = waiting_taken_ = 0;
  was_sent_ = is_paused_ = has_ended_ = false;
  result_ = CURLE_OK;
  callback_error_ = nullptr;
  waiting_.clear();
  if (request.stream && request.stream_size == 0) {
    // The reader of an empty file also has its check to make.
    char byte = 0;
    request.stream->Read({&byte, 1});
  }
  Configure(request);
  curl_multi_add_handle(multi_.get(), easy_.get());
  AwaitBytesOrEnd();
  request_ = nullptr;
  if (waiting_.empty() || callback_error_) ThrowIfFailed();
  long status = 0;
  curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &status);
  status_ = static_cast<int>(status);
}

void HttpConnection::Configure(const HttpRequest& request) {
  static const std::string agent = fmt::format("fulmar/{}", Version());
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(easy_.get(), option, value); };
  curl_easy_reset(easy_.get());
  SetHeaders(request);
  set(CURLOPT_HTTPHEADER, headers_.get());
  // libcurl won't sign with its own option for keeping ".." in a path, but leaves a parsed URL as it is.
  curl_url_set(url_.get(), CURLUPART_URL, nullptr, 0);
  const CURLUcode parsed = curl_url_set(url_.get(), CURLUPART_URL, request.url.c_str(), CURLU_PATH_AS_IS);
  if (parsed != CURLUE_OK) throw Error(sqlstate::kBadParameter, "{}: {}", address_, curl_url_strerror(parsed));
  set(CURLOPT_CURLU, url_.get());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_USERAGENT, agent.c_str());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_ERRORBUFFER, error_text_);
  set(CURLOPT_BUFFERSIZE, kBufferBytes);
  set(CURLOPT_PREREQFUNCTION, OnConnected);
  set(CURLOPT_PREREQDATA, this);
  set(CURLOPT_WRITEFUNCTION, OnReceive);
  set(CURLOPT_WRITEDATA, this);
  if (!authorities_.empty()) set(CURLOPT_CAINFO, authorities_.c_str());
  if (request.negotiate) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_NEGOTIATE);
    set(CURLOPT_USERPWD, ":");
  }
  if (request.signer) {
    set(CURLOPT_AWS_SIGV4, ("aws:amz:" + request.signer->scope).c_str());
    set(CURLOPT_USERNAME, request.signer->key_id.c_str());
    set(CURLOPT_PASSWORD, request.signer->secret.c_str());
  }
  if (request.method == "HEAD") {
    set(CURLOPT_NOBODY, 1L);
    return;
  }
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (BodySize(request) == 0 && (request.method == "GET" || request.method == "DELETE")) return;
  set(CURLOPT_UPLOAD, 1L);
  set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(BodySize(request)));
  set(CURLOPT_UPLOAD_BUFFERSIZE, kBufferBytes);
  set(CURLOPT_READFUNCTION, OnSend);
  set(CURLOPT_READDATA, this);
  set(CURLOPT_SEEKFUNCTION, OnRewind);
  set(CURLOPT_SEEKDATA, this);
}

void HttpConnection::SetHeaders(const HttpRequest& request) {
  // The empty header turns off the wait for "100 Continue".
  headers_.reset(curl_slist_append(nullptr, "Expect:"));
  for (const std::string& header : request.headers) {
    if (std::ranges::any_of(header, [](char c) { return c == '\r' || c == '\n' || c == '\0'; })) {
      throw Error(sqlstate::kBadParameter, "the header {} for {} holds a line break",
                  header.substr(0, header.find(':')), address_);
    }
    if (!headers_ || !curl_slist_append(headers_.get(), header.c_str())) throw std::bad_alloc();
  }
}

void HttpConnection::AwaitBytesOrEnd() {
  // Only waiting counts towards a stall, not time in the caller or its stream, which a bandwidth limit may hold up.
  std::chrono::milliseconds idle{0};
  while (!has_ended_) {
    if (!is_cleanup_ || idle >= kCleanupGrace) retrier_.ThrowIfStopped();
    Advance();
    if (has_ended_ || filled_ > 0 || !waiting_.empty()) return;
    const auto start = std::chrono::steady_clock::now();
    int ready = 0;
    curl_multi_poll(multi_.get(), nullptr, 0, kStopCheckMs, &ready);
    idle += std::chrono::round<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start);
    if (ready > 0) idle = {};
    if (idle >= retrier_.Policy().stall) {
      throw Error(kUnavailable, "the request to {} stalled for {} s", address_, retrier_.Policy().stall.count());
    }
  }
}

void HttpConnection::Advance() {
  if (std::exchange(is_paused_, false)) curl_easy_pause(easy_.get(), CURLPAUSE_CONT);
  int running = 0;
  const CURLMcode code = curl_multi_perform(multi_.get(), &running);
  if (code != CURLM_OK) throw Error(kUnavailable, "the request to {} failed: {}", address_, curl_multi_strerror(code));
  if (const CURLMsg* message = curl_multi_info_read(multi_.get(), &running)) {
    has_ended_ = true;
    result_ = message->data.result;
  }
}

bool HttpConnection::IsMoreToCome() const {
  curl_off_t length = 0;
  curl_easy_getinfo(easy_.get(), CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
  return std::cmp_less(received_, length);
}

void HttpConnection::ThrowIfFailed() const {
  if (callback_error_) std::rethrow_exception(callback_error_);
  if (result_ == CURLE_OK) return;
  if (result_ == CURLE_ABORTED_BY_CALLBACK) throw Error(kUnavailable, "the request to {} got no answer", address_);
  throw Error(StateOf(result_), "the request to {} failed: {}", address_,
              error_text_[0] != '\0' ? error_text_ : curl_easy_strerror(result_));
}

std::vector<std::string> HttpConnection::Headers(const std::string& name) const {
  std::vector<std::string> values;
  curl_header* header = nullptr;
  while (curl_easy_header(easy_.get(), name.c_str(), values.size(), CURLH_HEADER, -1, &header) == CURLHE_OK) {
    values.emplace_back(header->value);
    if (values.size() == header->amount) break;
  }
  return values;
}

size_t HttpConnection::Read(std::span<char> buffer) {
  if (!waiting_.empty()) {
    const size_t count = waiting_.copy(buffer.data(), buffer.size(), waiting_taken_);
    waiting_taken_ += count;
    if (waiting_taken_ == waiting_.size()) {
      waiting_.clear();
      waiting_taken_ = 0;
    }
    return count;
  }
  buffer_ = buffer;
  filled_ = 0;
  AwaitBytesOrEnd();
  buffer_ = {};
  if (filled_ == 0 || callback_error_) ThrowIfFailed();
  return filled_;
}

void HttpConnection::Finish() noexcept {
  request_ = nullptr;
  buffer_ = {};
  curl_multi_remove_handle(multi_.get(), easy_.get());
}

// libcurl would repeat in silence a request that got no answer on a kept socket. The caller must know, since the store
// may have done the work.
int HttpConnection::OnConnected(void* self, char*, char*, int, int) noexcept {
  auto& connection = *static_cast<HttpConnection*>(self);
  const bool may_be_challenged = connection.request_ && connection.request_->negotiate;
  const bool is_repeat = std::exchange(connection.was_sent_, true) && !may_be_challenged;
  return is_repeat ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

size_t HttpConnection::OnSend(char* bytes, size_t, size_t size, void* self) noexcept {
  auto& connection = *static_cast<HttpConnection*>(self);
  const HttpRequest* request = connection.request_;
  if (!request) return CURL_READFUNC_ABORT;
  size = std::min<uint64_t>(size, BodySize(*request) - connection.sent_);
  if (size == 0) return 0;
  try {
    const size_t count =
        request->stream ? request->stream->Read({bytes, size}) : request->body.copy(bytes, size, connection.sent_);
    if (count == 0) throw Error(kFileChanged, "the source of {} ended early", connection.address_);
    connection.sent_ += count;
    return count;
  } catch (...) {
    connection.callback_error_ = std::current_exception();
    return CURL_READFUNC_ABORT;
  }
}

// libcurl starts over after a challenge.
int HttpConnection::OnRewind(void* self, curl_off_t offset, int origin) noexcept {
  auto& connection = *static_cast<HttpConnection*>(self);
  const HttpRequest* request = connection.request_;
  if (!request || offset != 0 || origin != SEEK_SET || (request->stream && connection.sent_ > 0)) {
    return CURL_SEEKFUNC_CANTSEEK;
  }
  connection.sent_ = 0;
  return CURL_SEEKFUNC_OK;
}

size_t HttpConnection::OnReceive(char* bytes, size_t, size_t size, void* self) noexcept {
  auto& connection = *static_cast<HttpConnection*>(self);
  const std::span<char> room = connection.buffer_.subspan(connection.filled_);
  const size_t count = std::min(size, room.size());
  std::copy_n(bytes, count, room.data());
  connection.received_ += size;
  connection.filled_ += count;
  try {
    connection.waiting_.append(bytes + count, size - count);
  } catch (...) {
    connection.callback_error_ = std::current_exception();
    return CURL_WRITEFUNC_ERROR;
  }
  // libcurl would go on for megabytes, which would all be copied twice. It must see the end, to keep the socket.
  if (room.size() - count < kBufferBytes && connection.IsMoreToCome()) {
    connection.is_paused_ = true;
    curl_easy_pause(connection.easy_.get(), CURLPAUSE_RECV);
  }
  return size;
}

}  // namespace fulmar::store
