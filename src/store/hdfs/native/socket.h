#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "store/retrier.h"

namespace fulmar::store {

// A TCP connection, for one thread at a time. One that fails or stalls throws kUnavailable, and is of no further use.
class Socket {
 public:
  // `address` is "host:port". The retrier gives the stall limit and the stop, and outlives this. The first Send
  // connects.
  Socket(std::string address, const Retrier& retrier) : address_(std::move(address)), retrier_(retrier) {}
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket();

  const std::string& Address() const { return address_; }
  // A cleanup goes on after a stop, but is then given only a few seconds.
  void SetCleanup(bool is_cleanup) { is_cleanup_ = is_cleanup; }

  void Send(std::string_view head, std::string_view body = {});
  // Just so many bytes, which last until the next call.
  std::string_view Receive(size_t size);
  uint64_t ReceiveBigEndian(size_t size);
  // A message that comes after its length.
  std::string_view ReceiveDelimited();
  // Whether the peer has neither closed the connection nor sent what is yet to be received.
  bool IsQuiet() const;

 private:
  void Connect();
  // Repeats a system call that has timed out. Returns its result, or else its error number, negated.
  ssize_t Await(const auto& call) const;
  Error Failure(std::string_view reason) const;
  Error Failure(ssize_t result) const;

  const std::string address_;
  const Retrier& retrier_;
  int descriptor_ = -1;
  bool is_cleanup_ = false;
  std::vector<char> buffer_;
  size_t taken_ = 0;
  size_t filled_ = 0;
};

// Connections that carry no request. Thread-safe.
class IdleSockets {
 public:
  // One is given up after `lifetime`, before its server would close it.
  explicit IdleSockets(std::chrono::seconds lifetime) : lifetime_(lifetime) {}

  // Null if there is none.
  std::unique_ptr<Socket> Take(const std::string& address);
  void Keep(std::unique_ptr<Socket> socket);

 private:
  struct Idle {
    std::unique_ptr<Socket> socket;
    std::chrono::steady_clock::time_point expiry;
  };

  const std::chrono::seconds lifetime_;
  std::mutex mutex_;
  std::vector<Idle> idle_;  // The oldest first.
};

}  // namespace fulmar::store
