#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace fulmar::copy::yarn {

// Random letters and digits that can't be guessed.
std::string RandomName();

// Whole messages over TCP, between two processes that know one secret. Any failure throws
// sqlstate::kConnectionFailure. For one thread at a time, but for Shut.
class Channel {
 public:
  // `address` is from Listener::Address.
  static std::unique_ptr<Channel> Connect(const std::string& address, std::string_view secret);

  explicit Channel(int socket) : socket_(socket) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  void Send(std::string_view message) const;
  std::string Receive() const;
  // Makes calls at both ends fail, those in progress too.
  void Shut() const;

 private:
  friend class Listener;

  // Each end signs the other's challenge, so the secret is never sent.
  void Greet(std::string_view secret, std::string_view own_role, std::string_view peer_role) const;
  std::string Receive(uint32_t most_bytes) const;
  void Fill(char* bytes, size_t size) const;

  int socket_;
};

// A free port at one address of this machine. Thread-safe.
class Listener {
 public:
  Listener(const std::string& host, std::string secret);

  const std::string& Address() const { return address_; }
  // The next peer that knows the secret; others are turned away. Null once Shut has been called.
  std::unique_ptr<Channel> Accept() const;
  void Shut() const { socket_->Shut(); }

 private:
  std::string secret_;
  std::unique_ptr<Channel> socket_;
  std::string address_;
};

}  // namespace fulmar::copy::yarn
