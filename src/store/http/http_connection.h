#pragma once

#include <curl/curl.h>

#include <exception>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/http/http_client.h"

namespace fulmar::store {

// Carries one request after another, and keeps its sockets open in between. libcurl pushes a body to its caller, so
// each connection has a multi handle of its own, which the reading thread turns until it has some bytes.
class HttpConnection {
 public:
  HttpConnection(const Retrier& retrier, const std::string& authorities);
  ~HttpConnection();
  HttpConnection(const HttpConnection&) = delete;
  HttpConnection& operator=(const HttpConnection&) = delete;

  // Returns once the answer's body has begun or the answer is whole, and uses `request` no longer.
  void Start(const HttpRequest& request);
  int Status() const { return status_; }
  std::vector<std::string> Headers(const std::string& name) const;
  size_t Read(std::span<char> buffer);
  // Closes the socket if the answer has not all arrived.
  void Finish() noexcept;

 private:
  void Configure(const HttpRequest& request);
  void SetHeaders(const HttpRequest& request);
  void AwaitBytesOrEnd();
  void Advance();
  bool IsMoreToCome() const;
  void ThrowIfFailed() const;
  static int OnConnected(void* self, char*, char*, int, int) noexcept;
  static size_t OnSend(char* bytes, size_t, size_t size, void* self) noexcept;
  static int OnRewind(void* self, curl_off_t offset, int origin) noexcept;
  static size_t OnReceive(char* bytes, size_t, size_t size, void* self) noexcept;

  const Retrier& retrier_;
  const std::string& authorities_;
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{curl_multi_init(), curl_multi_cleanup};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(), curl_easy_cleanup};
  std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url_{curl_url(), curl_url_cleanup};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
  char error_text_[CURL_ERROR_SIZE] = {};

  const HttpRequest* request_ = nullptr;
  std::string address_;  // The URL less its query.
  bool is_cleanup_ = false;
  bool was_sent_ = false;
  uint64_t sent_ = 0;
  uint64_t received_ = 0;
  int status_ = 0;
  bool is_paused_ = false;
  bool has_ended_ = false;
  CURLcode result_ = CURLE_OK;
  std::exception_ptr callback_error_;

  // Bytes go straight to the reader's buffer. Those that arrive when it is full, or before there is one, wait.
  std::span<char> buffer_;
  size_t filled_ = 0;
  std::string waiting_;
  size_t waiting_taken_ = 0;
};

}  // namespace fulmar::store
