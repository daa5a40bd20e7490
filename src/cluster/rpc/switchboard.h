#pragma once

#include <exception>
#include <functional>
#include <map>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/elastic_pool.h"
#include "cluster/rpc/transport.h"

namespace fulmar::cluster {

// Is told once, on any thread, of an answer or else of a failure. It must not block.
using Reply = std::function<void(std::string answer, std::exception_ptr failure)>;

// Requests travel several to a call, and each is answered as soon as it is done.
inline constexpr const char* kBatchCall = "batch";
struct BatchedRequest {
  std::string call;
  std::string body;
};
struct BatchedAnswer {
  uint64_t index = 0;
  // Empty unless it has failed. The body is then the message.
  std::string state;
  std::string body;
};

// The state of an Error, and sqlstate::kInternal for any other exception.
std::string StateOf(const std::exception_ptr& failure);

// Leads the calls that reach a server to those who answer them. Thread-safe.
class Switchboard {
 public:
  // It returns at once. If it throws, it does not reply.
  using Handler = std::function<void(std::string body, Reply reply)>;
  using BlockingHandler = std::function<std::string(const std::string& body)>;
  using StreamHandler = std::function<void(std::string_view body, const Listener::Send& send)>;

  void Handle(const std::string& call, Handler handler);
  // The pool must outlive the call to Close.
  void HandleOn(ElasticPool& pool, const std::string& call, BlockingHandler handler);
  void HandleStream(const std::string& call, StreamHandler handler);
  // No handler starts after this, and calls are refused. Those on a pool may still be running.
  void Close();

  void Dispatch(const std::string& call, std::string body, const Reply& reply);
  // A Listener's handler.
  void Answer(std::string_view call, std::string_view body, const Listener::Send& send);

 private:
  void AnswerBatch(std::vector<BatchedRequest> requests, const Listener::Send& send);

  std::shared_mutex mutex_;
  std::map<std::string, Handler> handlers_;
  std::map<std::string, StreamHandler, std::less<>> streams_;
};

}  // namespace fulmar::cluster
