#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "store/hdfs/native/protobuf.h"
#include "store/hdfs/native/socket.h"
#include "store/url.h"

namespace fulmar::store {

struct RpcCall {
  std::string_view method;  // Of Hadoop's ClientProtocol.
  std::string path;         // For messages.
  ProtoWriter arguments;
  bool is_cleanup = false;
};

// Carries calls to the active NameNode over Hadoop RPC, as a user who is taken at their word. Thread-safe.
//
// A call that is sent again keeps its id, by which either NameNode knows one that it has done and repeats the answer.
class RpcClient {
 public:
  // `addresses` are those of the NameNodes of `url`. The retrier outlives this.
  RpcClient(Url url, std::vector<std::string> addresses, Retrier& retrier);

  // Retries what fails for a passing reason.
  ProtoReader Call(const RpcCall& call);
  // The same, but gives nothing, and at once, for a refusal that holds `phrase`.
  std::optional<ProtoReader> CallUnless(const RpcCall& call, std::string_view phrase);
  // Tries each NameNode once.
  ProtoReader CallOnce(const RpcCall& call);

  Url UrlOf(const std::string& path) const { return {url_.scheme, url_.authority, path}; }
  Retrier& Retries() const { return retrier_; }

 private:
  struct Sending {
    int32_t id;
    int32_t earlier_tries = 0;
  };

  Sending NewSending() { return {static_cast<int32_t>(calls_++ & INT32_MAX)}; }
  ProtoReader AskActive(const RpcCall& call, Sending& sending);
  // Nothing from a standby.
  std::optional<ProtoReader> Ask(const std::string& address, const RpcCall& call, Sending& sending);
  std::string Header(const Sending& sending) const;
  std::string Greeting() const;

  const Url url_;
  const std::vector<std::string> addresses_;
  const std::string user_;
  const std::string client_id_;
  Retrier& retrier_;
  IdleSockets idle_;
  std::atomic<size_t> active_ = 0;
  std::atomic<uint32_t> calls_ = 0;
};

}  // namespace fulmar::store
