#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "store/hdfs/native/native_calls.h"
#include "store/hdfs/webhdfs_calls.h"

namespace fulmar::store {

// One cluster, and the choice between its two protocols. The first request makes that choice. Thread-safe.
class HdfsCluster {
 public:
  // Sends no request.
  HdfsCluster(const Url& url, const HadoopConfiguration& configuration, const std::shared_ptr<Retrier>& retrier);

  // Null if all must go through WebHDFS.
  NativeCalls* Native();
  WebHdfsCalls& Web() { return web_; }
  // The first of those two that there is.
  HdfsCalls& Calls();
  // For the rare requests, which only WebHDFS carries.
  WebHdfsClient& Client() { return client_; }

  std::string UrlOf(const std::string& path) const { return client_.UrlOf(path); }

 private:
  enum class Choice : uint8_t { kOpen, kNative, kWeb };

  WebHdfsClient client_;
  WebHdfsCalls web_{client_};
  std::unique_ptr<NativeCalls> native_;
  std::atomic<Choice> choice_ = Choice::kWeb;
};

}  // namespace fulmar::store
