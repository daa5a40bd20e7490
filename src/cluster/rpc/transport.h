#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/shared_bytes.h"
#include "cluster/options.h"

// Calls between servers, over Arrow Flight. Each is one request and a stream of answers, which the callee can send only
// as fast as the caller reads. Every failure is kUnreachable.
namespace fulmar::cluster {

struct Traffic {
  std::atomic<uint64_t> sent_bytes = 0;
  std::atomic<uint64_t> received_bytes = 0;
};

// What the servers of a cluster know each other by.
struct Credentials {
  std::string secret;
  std::optional<TlsKeys> tls;
};

class Guest;

// Takes calls from its construction to its destruction, which cancels them and waits for their handlers.
class Listener {
 public:
  // Throws once the caller has gone.
  using Send = std::function<void(std::string_view)>;
  // Each call has a thread of its own.
  using Handler = std::function<void(std::string_view call, std::string_view body, const Send& send)>;

  // Only callers that show the secret get through. It borrows `traffic`.
  Listener(const std::string& host, uint16_t port, Credentials credentials, Handler handler, Traffic& traffic);
  // One that is only for a guest, and takes messages of up to `most_bytes`.
  Listener(const std::string& host, uint16_t port, const std::optional<TlsKeys>& tls, uint64_t most_bytes);
  ~Listener();

  uint16_t Port() const;
  // Gives every call that is not a server's to the guest, which it keeps to its own end. Call it once at most.
  void Welcome(std::shared_ptr<Guest> guest);

 private:
  class Server;

  std::unique_ptr<Server> server_;
};

// One thread reads it, and any may cancel it. Destroying it cancels it too.
class Call {
 public:
  virtual ~Call() = default;

  // Nothing after the last.
  virtual std::optional<SharedBytes> Next() = 0;
  virtual void Cancel() = 0;
};

// The connection to one server, which is made when it is needed. Thread-safe. Its calls may outlive it.
class Link {
 public:
  // It borrows `traffic`.
  static std::shared_ptr<Link> To(const std::string& address, const Credentials& credentials, Traffic& traffic);

  virtual ~Link() = default;

  // It may wait a few seconds for the connection.
  virtual std::shared_ptr<Call> Start(const std::string& call, std::string body) = 0;
  // Fails its calls, and all later ones.
  virtual void Close() = 0;
};

}  // namespace fulmar::cluster
