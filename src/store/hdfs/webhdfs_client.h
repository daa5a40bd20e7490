#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "store/hdfs/data_nodes.h"
#include "store/hdfs/hadoop_configuration.h"
#include "store/hdfs/name_nodes.h"
#include "store/hdfs/webhdfs_answers.h"
#include "store/http/http_client.h"

namespace fulmar::store {

using WebHdfsParameters = std::vector<std::pair<std::string, std::string>>;

struct WebHdfsRequest {
  std::string method;
  std::string operation;
  std::string path;
  WebHdfsParameters parameters;
  // For a DataNode: `body`, or else `size` bytes of `stream`. `size` is also that of what is asked for.
  std::string_view body;
  Reader* stream = nullptr;
  uint64_t size = 0;
  bool is_cleanup = false;
};

// Carries requests to one cluster: finds the active NameNode, says who asks, and turns refusals into Errors that give
// the file's URL and no secret. Thread-safe.
//
// A request may reach the cluster twice, since an answer may be lost. The caller makes sure that this is harmless.
class WebHdfsClient {
 public:
  // `renewer` is the user who may renew the tokens that this gets.
  WebHdfsClient(Url url, const HadoopConfiguration& configuration, std::shared_ptr<Retrier> retrier,
                std::string renewer = "");

  // These return the answer's text, and retry all but a request with a stream.
  std::string Call(const WebHdfsRequest& request);
  std::string CallDataNode(const WebHdfsRequest& request);
  // Tries once, and leaves the body to be read.
  std::unique_ptr<HttpResponse> Download(const WebHdfsRequest& request);

  // Empty if the cluster has asked for none so far.
  std::string Token();

  // Throws sqlstate::kBadParameter for a path that HDFS does not allow.
  void CheckName(const std::string& path) const { CheckHdfsName({url_.scheme, url_.authority, path}); }
  std::string UrlOf(const std::string& path) const { return ToString({url_.scheme, url_.authority, path}); }
  const NameNodes& Cluster() const { return name_nodes_; }
  Retrier& Retries() const { return *retrier_; }

 private:
  struct Credentials {
    std::string token;
    bool negotiates = false;  // With Kerberos in each request, for a server that wants it and has no tokens.
    uint64_t generation = 0;
  };
  struct Answer {
    std::string text;
    std::string redirect;
  };
  struct Destination {
    std::string url;
    std::string data_node;  // Its web root. Empty for a gateway.
  };

  Answer AskActive(const WebHdfsRequest& request);
  // Nothing from a standby.
  std::optional<Answer> Ask(const std::string& web_root, const WebHdfsRequest& request);
  // False if the NameNode is a standby.
  bool LogIn(const std::string& web_root, const Credentials& refused);
  Destination Locate(const WebHdfsRequest& request);
  std::unique_ptr<HttpResponse> SendToDataNode(const Destination& destination, const WebHdfsRequest& request);
  std::string AddressOf(const std::string& web_root, const WebHdfsRequest& request, const Credentials& who) const;
  HttpRequest Prepare(const std::string& url, const WebHdfsRequest& request) const;
  Error Failure(SqlState state, const WebHdfsRequest& request, std::string_view reason) const;
  Credentials Who();

  const Url url_;
  const NameNodes name_nodes_;
  const std::string given_token_;
  const std::string user_;
  const std::string renewer_;
  const std::string forgery_guard_;
  const std::shared_ptr<Retrier> retrier_;
  HttpClient http_;
  DataNodes data_nodes_;
  std::atomic<size_t> active_ = 0;
  std::mutex credentials_mutex_;
  Credentials credentials_;
};

}  // namespace fulmar::store
