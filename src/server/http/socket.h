#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/authority.h"
#include "base/error.h"
#include "server/tls.h"

namespace fulmar::server::http {

using Clock = std::chrono::steady_clock;

using sqlstate::kConnectionFailure;

// Tells a socket's own failure from that of a statement which could not reach a store or a broker.
struct BrokenConnection : Error {
  using Error::Error;
};

// A TCP socket whose calls wait until a deadline at most. Every failure is an Error with kConnectionFailure.
// One thread reads and writes, and any may shut it down.
class Socket {
 public:
  static Socket Listen(const std::string& host, uint16_t port);
  static Socket Connect(const std::string& host, uint16_t port, Clock::time_point deadline);

  Socket(Socket&& other) noexcept;
  ~Socket();

  int Descriptor() const { return descriptor_; }
  uint16_t LocalPort() const;
  std::string PeerAddress() const;

  // Each comes before any reading or writing. A server's end goes without TLS if the client does, so that it can be
  // told why it is refused.
  void AcceptTls(const TlsContext& context);
  void StartTls(const TlsContext& context, const std::string& host, Clock::time_point deadline);
  bool IsEncrypted() const;

  // Returns nothing if no client is waiting.
  std::optional<Socket> Accept() const;

  // Returns 0 at the end of the input, and nothing if the deadline has passed.
  std::optional<size_t> Read(std::span<char> target, Clock::time_point deadline) const;
  // Throws if the other end takes nothing for `patience`.
  void Write(std::string_view bytes, Clock::duration patience) const;

  // Tells the other end that nothing more will come.
  void EndOutput() const;
  // `how` is as for shutdown(2).
  void ShutDown(int how) const;
  // Ends the connection so that the other end sees an error, and not the end of its input.
  void Reset() const;

 private:
  struct Tls;

  explicit Socket(int descriptor);

  std::optional<size_t> ReadBytes(std::span<char> target, Clock::time_point deadline) const;
  void WriteBytes(std::string_view bytes, Clock::duration patience) const;
  // Returns false if the deadline has passed.
  bool ReadRecords(Clock::time_point deadline) const;
  void WriteRecords(Clock::duration patience) const;
  bool WaitFor(int16_t event, Clock::time_point deadline) const;

  int descriptor_;
  std::unique_ptr<Tls> tls_;
};

}  // namespace fulmar::server::http
