#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "store/http/http_client.h"

namespace fulmar::store {

// Google's application default credentials: the file that GOOGLE_APPLICATION_CREDENTIALS names, or else gcloud's, or
// else the metadata server. Thread-safe.
class GoogleCredentials {
 public:
  // Reads the file, and sends no request. `http` must outlive this object.
  explicit GoogleCredentials(HttpClient& http);

  // Those that authorise a request. Makes one try for a token if there is none, or if it will soon expire.
  std::vector<std::string> Headers();
  // Drops the token in `headers`, which a server has refused.
  void Forget(const std::vector<std::string>& headers);

 private:
  void ReadFile(const std::string& file);
  void Refresh();

  HttpClient& http_;
  std::string origin_;  // For messages.
  std::string token_url_;
  std::function<std::string()> make_grant_;  // The form that asks for a token. None for the metadata server.
  std::string billed_project_;

  std::mutex mutex_;
  std::vector<std::string> headers_;
  std::chrono::system_clock::time_point refresh_at_;
  unsigned unanswered_ = 0;
  bool has_answered_ = false;
};

}  // namespace fulmar::store
