#include "server/http/socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

namespace fulmar::server::http {
namespace {

constexpr int kFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;
// Of what is encrypted or decrypted at one time.
constexpr size_t kPieceBytes = size_t{64} << 10;
constexpr std::chrono::seconds kLastWordPatience{1};

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

BrokenConnection Failure(std::string_view action, int error_number) {
  return {kConnectionFailure, "can't {}: {}", action, std::generic_category().message(error_number)};
}

// TLS is shared with the other protocols, and so throws plain errors.
template <typename Step>
auto OnConnection(const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    throw BrokenConnection(error.State(), "{}", error.what());
  }
}

Addresses Resolve(const std::string& host, uint16_t port) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int status = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found); status != 0) {
    throw Error(kConnectionFailure, "can't find the host {}: {}", host, gai_strerror(status));
  }
  return {found, freeaddrinfo};
}

void TurnOn(int descriptor, int level, int option) {
  const int on = 1;
  setsockopt(descriptor, level, option, &on, sizeof(on));
}

}  // namespace

struct Socket::Tls {
  std::optional<TlsStream> stream;  // Unset once the client has turned out not to speak it.
  bool has_begun = false;
  bool has_ended = false;
  std::string plain;
  size_t taken = 0;  // Of `plain`.
};

Socket::Socket(int descriptor) : descriptor_(descriptor) {}

Socket::Socket(Socket&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), tls_(std::move(other.tls_)) {}

Socket Socket::Listen(const std::string& host, uint16_t port) {
  const Addresses address = Resolve(host, port);
  Socket listener(socket(address->ai_family, SOCK_STREAM | kFlags, 0));
  if (listener.descriptor_ >= 0) {
    TurnOn(listener.descriptor_, SOL_SOCKET, SO_REUSEADDR);
    const bool is_bound = bind(listener.descriptor_, address->ai_addr, address->ai_addrlen) == 0;
    if (is_bound && listen(listener.descriptor_, SOMAXCONN) == 0) return listener;
  }
  const int error_number = errno;
  throw Failure("listen on " + Authority(host, port), error_number);
}

Socket Socket::Connect(const std::string& host, uint16_t port, Clock::time_point deadline) {
  const Addresses addresses = Resolve(host, port);
  int error_number = 0;
  for (const addrinfo* address = addresses.get(); address != nullptr; address = address->ai_next) {
    Socket client(socket(address->ai_family, SOCK_STREAM | kFlags, 0));
    const bool is_connected =
        client.descriptor_ >= 0 && connect(client.descriptor_, address->ai_addr, address->ai_addrlen) == 0;
    error_number = is_connected ? 0 : errno;
    if (error_number == EINPROGRESS) {
      error_number = ETIMEDOUT;
      socklen_t size = sizeof(error_number);
      if (client.WaitFor(POLLOUT, deadline)) getsockopt(client.descriptor_, SOL_SOCKET, SO_ERROR, &error_number, &size);
    }
    if (error_number == 0) return client;
  }
  throw Failure("connect to " + Authority(host, port), error_number);
}

Socket::~Socket() {
  if (descriptor_ >= 0) close(descriptor_);
}

uint16_t Socket::LocalPort() const {
  sockaddr_in6 address{};  // The port is at the same place in an IPv4 address.
  socklen_t size = sizeof(address);
  getsockname(descriptor_, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

std::string Socket::PeerAddress() const {
  sockaddr_in6 address{};
  socklen_t size = sizeof(address);
  auto* general = reinterpret_cast<sockaddr*>(&address);
  std::array<char, NI_MAXHOST> text{};
  if (getpeername(descriptor_, general, &size) == 0) {
    getnameinfo(general, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  }
  return text.data();
}

void Socket::AcceptTls(const TlsContext& context) { tls_ = std::make_unique<Tls>(Tls{.stream = TlsStream(context)}); }

void Socket::StartTls(const TlsContext& context, const std::string& host, Clock::time_point deadline) {
  tls_ = std::make_unique<Tls>(Tls{.stream = TlsStream(context, host), .has_begun = true});
  WriteRecords(deadline - Clock::now());
  while (!tls_->stream.value().IsEstablished()) {
    if (!ReadRecords(deadline) || tls_->has_ended) throw Error(kConnectionFailure, "it does not answer in TLS");
  }
}

bool Socket::IsEncrypted() const { return tls_ && tls_->stream; }

std::optional<Socket> Socket::Accept() const {
  const int accepted = accept4(descriptor_, nullptr, nullptr, kFlags);
  if (accepted < 0) {
    if (errno == EAGAIN || errno == ECONNABORTED) return std::nullopt;
    throw Failure("accept a connection", errno);
  }
  TurnOn(accepted, IPPROTO_TCP, TCP_NODELAY);
  return Socket(accepted);
}

std::optional<size_t> Socket::Read(std::span<char> target, Clock::time_point deadline) const {
  if (!tls_) return ReadBytes(target, deadline);
  while (tls_->taken == tls_->plain.size() && !tls_->has_ended) {
    if (!ReadRecords(deadline)) return std::nullopt;
  }
  const size_t size = tls_->plain.copy(target.data(), target.size(), tls_->taken);
  tls_->taken += size;
  return size;
}

void Socket::Write(std::string_view bytes, Clock::duration patience) const {
  if (!IsEncrypted()) return WriteBytes(bytes, patience);
  for (size_t start = 0; start < bytes.size(); start += kPieceBytes) {
    OnConnection([&] { tls_->stream.value().Encrypt(bytes.substr(start, kPieceBytes)); });
    WriteRecords(patience);
  }
}

void Socket::EndOutput() const {
  if (IsEncrypted()) {
    tls_->stream.value().Close();
    WriteRecords(kLastWordPatience);
  }
  ShutDown(SHUT_WR);
}

bool Socket::ReadRecords(Clock::time_point deadline) const {
  std::array<char, kPieceBytes> buffer;
  const std::optional<size_t> size = ReadBytes(buffer, deadline);
  if (!size) return false;
  const std::string_view bytes(buffer.data(), *size);
  tls_->has_ended = bytes.empty();
  if (tls_->has_ended) return true;
  if (!std::exchange(tls_->has_begun, true) && !StartsTls(bytes.front())) tls_->stream.reset();
  tls_->plain.erase(0, std::exchange(tls_->taken, 0));
  if (!tls_->stream) {
    tls_->plain += bytes;
    return true;
  }
  tls_->has_ended = !OnConnection([&] { return tls_->stream.value().Decrypt(bytes, tls_->plain); });
  WriteRecords(deadline - Clock::now());
  return true;
}

void Socket::WriteRecords(Clock::duration patience) const {
  std::string records;
  tls_->stream.value().TakeOutput(records);
  WriteBytes(records, patience);
}

std::optional<size_t> Socket::ReadBytes(std::span<char> target, Clock::time_point deadline) const {
  while (WaitFor(POLLIN, deadline)) {
    if (const ssize_t size = recv(descriptor_, target.data(), target.size(), 0); size >= 0) return size;
    if (errno != EAGAIN) throw Failure("receive", errno);
  }
  return std::nullopt;
}

void Socket::WriteBytes(std::string_view bytes, Clock::duration patience) const {
  while (!bytes.empty()) {
    if (const ssize_t size = send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL); size >= 0) {
      bytes.remove_prefix(size);
    } else if (errno != EAGAIN) {
      throw Failure("send", errno);
    } else if (!WaitFor(POLLOUT, Clock::now() + patience)) {
      throw Failure("send", ETIMEDOUT);
    }
  }
}

void Socket::ShutDown(int how) const { shutdown(descriptor_, how); }

void Socket::Reset() const {
  const sockaddr nowhere{.sa_family = AF_UNSPEC};
  std::ignore = connect(descriptor_, &nowhere, sizeof(nowhere));
}

bool Socket::WaitFor(int16_t event, Clock::time_point deadline) const {
  for (auto now = Clock::now(); now < deadline; now = Clock::now()) {
    pollfd watched{.fd = descriptor_, .events = event};
    const auto left = std::min<Clock::duration>(deadline - now, std::chrono::hours(1));
    if (poll(&watched, 1, static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count())) > 0)
      return true;
  }
  return false;
}

}  // namespace fulmar::server::http
