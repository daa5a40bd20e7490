#include "store/hdfs/native/socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>
#include <utility>

#include "base/byte_codec.h"
#include "store/http/digests.h"

namespace fulmar::store {
namespace {

using Clock = std::chrono::steady_clock;

constexpr timeval kStopCheck{.tv_usec = 100'000};
constexpr std::chrono::seconds kCleanupGrace{10};
constexpr size_t kSmallestBufferBytes = 8 << 10;
// Hadoop's own limit for an answer.
constexpr size_t kLargestMessageBytes = 128 << 20;
constexpr size_t kMostIdleSockets = 128;

}  // namespace

Socket::~Socket() {
  if (descriptor_ >= 0) close(descriptor_);
}

ssize_t Socket::Await(const auto& call) const {
  for (const auto start = Clock::now();;) {
    const auto idle = Clock::now() - start;
    if (!is_cleanup_ || idle >= kCleanupGrace) retrier_.ThrowIfStopped();
    if (idle >= retrier_.Policy().stall) return -ETIMEDOUT;
    if (const ssize_t result = call(); result >= 0) return result;
    if (errno != EAGAIN && errno != EINTR && errno != EINPROGRESS && errno != EALREADY) return -errno;
  }
}

void Socket::Connect() {
  const size_t colon = address_.rfind(':');
  std::string host = address_.substr(0, colon);
  std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(host.c_str(), address_.substr(colon + 1).c_str(), &hints, &found); code != 0) {
    throw Failure(gai_strerror(code));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  ssize_t result = 0;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    descriptor_ = socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor_ < 0) {
      result = -errno;
      continue;
    }
    const int on = 1;
    setsockopt(descriptor_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(descriptor_, SOL_SOCKET, SO_SNDTIMEO, &kStopCheck, sizeof kStopCheck);
    setsockopt(descriptor_, SOL_SOCKET, SO_RCVTIMEO, &kStopCheck, sizeof kStopCheck);
    result = Await([&] { return connect(descriptor_, each->ai_addr, each->ai_addrlen); });
    if (result == 0 || result == -EISCONN) return;
    close(std::exchange(descriptor_, -1));
  }
  throw Failure(result);
}

void Socket::Send(std::string_view head, std::string_view body) {
  if (descriptor_ < 0) Connect();
  while (!head.empty() || !body.empty()) {
    std::array pieces{iovec{const_cast<char*>(head.data()), head.size()},
                      iovec{const_cast<char*>(body.data()), body.size()}};
    const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
    const ssize_t sent = Await([&] { return sendmsg(descriptor_, &message, MSG_NOSIGNAL); });
    if (sent < 0) throw Failure(sent);
    const size_t of_head = std::min<size_t>(sent, head.size());
    head.remove_prefix(of_head);
    body.remove_prefix(sent - of_head);
  }
}

std::string_view Socket::Receive(size_t size) {
  if (size > kLargestMessageBytes) throw Failure(fmt::format("it sent a message of {} bytes", size));
  if (filled_ - taken_ < size) {
    std::copy(buffer_.data() + taken_, buffer_.data() + filled_, buffer_.data());
    filled_ -= std::exchange(taken_, 0);
    // Little more than was asked for, since what is left over has to be moved.
    buffer_.resize(std::max(buffer_.size(), size + kSmallestBufferBytes));
  }
  while (filled_ - taken_ < size) {
    const ssize_t count = Await([&] { return recv(descriptor_, &buffer_[filled_], buffer_.size() - filled_, 0); });
    if (count == 0) throw Failure("it was closed");
    if (count < 0) throw Failure(count);
    filled_ += count;
  }
  return {buffer_.data() + std::exchange(taken_, taken_ + size), size};
}

uint64_t Socket::ReceiveBigEndian(size_t size) { return FromBigEndian(Receive(size)); }

std::string_view Socket::ReceiveDelimited() {
  constexpr size_t kLongestLengthBytes = 5;
  std::string length(Receive(1));
  while (length.size() < kLongestLengthBytes && (length.back() & 0x80) != 0) length += Receive(1);
  std::string_view rest = length;
  return Receive(TakeNumber(rest, [&](const char*) { throw Failure("it sent a message with no proper length"); }));
}

bool Socket::IsQuiet() const {
  pollfd watched{.fd = descriptor_, .events = POLLIN};
  return taken_ == filled_ && poll(&watched, 1, 0) == 0;
}

Error Socket::Failure(std::string_view reason) const {
  return {kUnavailable, "the connection to {} failed: {}", address_, reason};
}

Error Socket::Failure(ssize_t result) const {
  return Failure(std::generic_category().message(static_cast<int>(-result)));
}

std::unique_ptr<Socket> IdleSockets::Take(const std::string& address) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(idle_, [now = Clock::now()](const Idle& idle) { return idle.expiry < now; });
  for (auto place = idle_.end(); place != idle_.begin();) {
    if ((--place)->socket->Address() != address) continue;
    std::unique_ptr<Socket> socket = std::move(place->socket);
    place = idle_.erase(place);
    if (socket->IsQuiet()) return socket;
  }
  return nullptr;
}

void IdleSockets::Keep(std::unique_ptr<Socket> socket) {
  const std::scoped_lock lock(mutex_);
  if (idle_.size() == kMostIdleSockets) idle_.erase(idle_.begin());
  idle_.push_back({std::move(socket), Clock::now() + lifetime_});
}

}  // namespace fulmar::store
