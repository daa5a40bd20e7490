#include "copy/yarn/channel.h"

#include <arpa/inet.h>
#include <fmt/ranges.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "base/log.h"

namespace fulmar::copy::yarn {
namespace {

constexpr uint32_t kMostMessageBytes = uint32_t{1} << 30;
constexpr uint32_t kMostGreetingBytes = 64;
constexpr time_t kGreetingSeconds = 60;
// A peer whose machine has gone is given up after about two minutes.
constexpr int kIdleSeconds = 30;
constexpr int kProbeSeconds = 10;

constexpr std::string_view kWorker = "worker";
constexpr std::string_view kCoordinator = "coordinator";

[[noreturn]] void ThrowSocketError(std::string_view action) {
  throw Error(sqlstate::kConnectionFailure, "can't {}: {}", action, std::generic_category().message(errno));
}

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Addresses Resolve(const std::string& host, const std::string& port) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int failure = getaddrinfo(host.c_str(), port.c_str(), &wanted, &found)) {
    throw Error(sqlstate::kConnectionFailure, "can't resolve {}: {}", host, gai_strerror(failure));
  }
  return {found, freeaddrinfo};
}

int OpenSocket(const addrinfo& address) {
  const int opened = socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (opened < 0) ThrowSocketError("open a socket");
  return opened;
}

template <typename Value>
void SetOption(int socket, int level, int name, Value value) {
  setsockopt(socket, level, name, &value, sizeof(value));
}

std::string Signature(std::string_view secret, const std::string& text) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  if (HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
           reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(), &size) == nullptr) {
    throw Error(sqlstate::kInternal, "can't compute an HMAC");
  }
  return {digest.begin(), digest.begin() + size};
}

}  // namespace

std::string RandomName() {
  std::array<unsigned char, 16> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) throw Error(sqlstate::kInternal, "can't get random bytes");
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

std::unique_ptr<Channel> Channel::Connect(const std::string& address, std::string_view secret) {
  const size_t colon = address.rfind(':');
  const Addresses found = Resolve(address.substr(0, colon), address.substr(colon + 1));
  auto channel = std::make_unique<Channel>(OpenSocket(*found));
  if (connect(channel->socket_, found->ai_addr, found->ai_addrlen) != 0) ThrowSocketError("connect to " + address);
  channel->Greet(secret, kWorker, kCoordinator);
  return channel;
}

Channel::~Channel() { close(socket_); }

void Channel::Send(std::string_view message) const {
  if (message.size() > kMostMessageBytes) throw Error(sqlstate::kLimitExceeded, "a message is over 1 GiB");
  const uint32_t size = htonl(message.size());
  const std::string frame = std::string(reinterpret_cast<const char*>(&size), sizeof(size)).append(message);
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t sent = send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) ThrowSocketError("send");
    if (sent > 0) rest.remove_prefix(sent);
  }
}

std::string Channel::Receive() const { return Receive(kMostMessageBytes); }

void Channel::Shut() const { shutdown(socket_, SHUT_RDWR); }

void Channel::Greet(std::string_view secret, std::string_view own_role, std::string_view peer_role) const {
  SetOption(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
  SetOption(socket_, SOL_SOCKET, SO_KEEPALIVE, 1);
  SetOption(socket_, IPPROTO_TCP, TCP_KEEPIDLE, kIdleSeconds);
  SetOption(socket_, IPPROTO_TCP, TCP_KEEPINTVL, kProbeSeconds);
  SetOption(socket_, SOL_SOCKET, SO_RCVTIMEO, timeval{.tv_sec = kGreetingSeconds});
  const std::string challenge = RandomName();
  Send(challenge);
  const std::string peer_challenge = Receive(kMostGreetingBytes);
  Send(Signature(secret, fmt::format("{} {} {}", own_role, peer_challenge, challenge)));
  const std::string expected = Signature(secret, fmt::format("{} {} {}", peer_role, challenge, peer_challenge));
  const std::string proof = Receive(kMostGreetingBytes);
  if (proof.size() != expected.size() || CRYPTO_memcmp(proof.data(), expected.data(), proof.size()) != 0) {
    throw Error(sqlstate::kConnectionFailure, "the {} doesn't know the job's secret", peer_role);
  }
  SetOption(socket_, SOL_SOCKET, SO_RCVTIMEO, timeval{});
}

std::string Channel::Receive(uint32_t most_bytes) const {
  uint32_t size = 0;
  Fill(reinterpret_cast<char*>(&size), sizeof(size));
  size = ntohl(size);
  if (size > most_bytes) throw Error(sqlstate::kConnectionFailure, "a message of {} bytes is too long", size);
  std::string message(size, '\0');
  Fill(message.data(), size);
  return message;
}

void Channel::Fill(char* bytes, size_t size) const {
  for (size_t filled = 0; filled < size;) {
    const ssize_t received = recv(socket_, bytes + filled, size - filled, 0);
    if (received == 0) throw Error(sqlstate::kConnectionFailure, "the connection was closed");
    if (received < 0 && errno != EINTR) ThrowSocketError("receive");
    if (received > 0) filled += received;
  }
}

Listener::Listener(const std::string& host, std::string secret) : secret_(std::move(secret)) {
  const Addresses found = Resolve(host, "0");
  socket_ = std::make_unique<Channel>(OpenSocket(*found));
  const int socket = socket_->socket_;
  std::array<char, NI_MAXHOST> number{};
  std::array<char, NI_MAXSERV> port{};
  if (bind(socket, found->ai_addr, found->ai_addrlen) != 0 || listen(socket, SOMAXCONN) != 0 ||
      getsockname(socket, found->ai_addr, &found->ai_addrlen) != 0 ||
      getnameinfo(found->ai_addr, found->ai_addrlen, number.data(), number.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    ThrowSocketError("listen on " + host);
  }
  address_ = fmt::format("{}:{}", number.data(), port.data());
}

std::unique_ptr<Channel> Listener::Accept() const {
  while (true) {
    const int socket = accept4(socket_->socket_, nullptr, nullptr, SOCK_CLOEXEC);
    if (socket < 0 && errno == EINVAL) return nullptr;
    if (socket < 0 && (errno == EINTR || errno == ECONNABORTED)) continue;
    if (socket < 0) ThrowSocketError("accept a worker");
    auto channel = std::make_unique<Channel>(socket);
    try {
      channel->Greet(secret_, kCoordinator, kWorker);
      return channel;
    } catch (const Error& error) {
      Log(LogLevel::kWarning, "turned a connection away: {}", error.what());
    }
  }
}

}  // namespace fulmar::copy::yarn
