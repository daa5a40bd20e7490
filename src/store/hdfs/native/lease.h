#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <string>
#include <thread>

#include "store/hdfs/native/rpc_client.h"

namespace fulmar::store {

// A NameNode takes a client's open files from it unless it hears from it now and then. Thread-safe.
class Lease {
 public:
  // The lease is renewed, by a thread of its own, while any of these exists.
  class Hold {
   public:
    explicit Hold(Lease& lease);
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() { --lease_.holds_; }

   private:
    Lease& lease_;
  };

  // `rpc` outlives this.
  Lease(RpcClient& rpc, std::string client_name, std::chrono::milliseconds interval)
      : rpc_(rpc), client_name_(std::move(client_name)), interval_(interval) {}

 private:
  void Renew(const std::stop_token& stop);

  RpcClient& rpc_;
  const std::string client_name_;
  const std::chrono::milliseconds interval_;
  std::atomic<size_t> holds_ = 0;
  std::once_flag start_;
  std::jthread thread_;
};

}  // namespace fulmar::store
