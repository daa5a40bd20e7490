#include "server/server.h"

#include <sys/resource.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <chrono>
#include <csignal>
#include <deque>
#include <thread>
#include <utility>

#include "base/authority.h"
#include "base/log.h"
#include "server/io_thread.h"
#include "sql/access/passwords.h"

// The calling thread accepts connections, and deals them out to the I/O threads.
namespace fulmar::server {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::chrono::milliseconds kAcceptRetryDelay{100};
constexpr std::chrono::milliseconds kDrainInterval{10};

// Sockets beyond the sessions' limit, for cancel requests and for telling clients that the server is full.
constexpr size_t kSpareSockets = 128;

std::optional<asio::ip::address> ParseAddress(const std::string& text) {
  error_code error;
  const asio::ip::address address = asio::ip::make_address(text == "localhost" ? "127.0.0.1" : text, error);
  return error ? std::nullopt : std::optional(address);
}

asio::ip::address ListenAddress(const std::string& text) {
  if (const std::optional<asio::ip::address> address = ParseAddress(text)) return *address;
  throw Error(sqlstate::kBadParameter, "\"{}\" is not an IP address", text);
}

std::string Describe(const tcp::endpoint& endpoint) {
  return Authority(endpoint.address().to_string(), endpoint.port());
}

// The usual soft limit is too low for a thousand clients.
void RaiseOpenFileLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

class Server {
 public:
  Server(sql::Database& database, const ServerOptions& options)
      : hub_(database, options),
        max_sockets_(options.max_connections + kSpareSockets),
        acceptor_(io_),
        retry_timer_(io_),
        signals_(io_, SIGINT, SIGTERM) {
    const tcp::endpoint endpoint(ListenAddress(options.listen), options.postgres_port);
    try {
      acceptor_ = tcp::acceptor(io_, endpoint);
    } catch (const boost::system::system_error& error) {
      throw Error(sqlstate::kIoError, "can't listen on {}: {}", Describe(endpoint), error.code().message());
    }
    const unsigned count = options.io_threads.value_or(std::max(std::thread::hardware_concurrency(), 1U));
    while (threads_.size() < count) threads_.emplace_back(hub_);
  }

  void Run(const ServerOptions& options) {
    signals_.async_wait([&](error_code /*error*/, int signal) { Stop(options, signal); });
    Accept();
    const std::stop_callback on_stop(options.stop, [this] { asio::post(io_, [this] { signals_.cancel(); }); });
    if (options.on_listening) options.on_listening(acceptor_.local_endpoint().port());
    // Last, since scripts take this line to mean that every port is ready.
    Log(LogLevel::kInfo, "listening on postgresql://{}", Describe(acceptor_.local_endpoint()));
    io_.run();
  }

 private:
  void Accept() {
    if (!acceptor_.is_open()) return;
    if (hub_.sockets >= max_sockets_) return AcceptLater();
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      if (!acceptor_.is_open()) return;
      if (error) {
        Log(LogLevel::kWarning, "can't accept a connection: {}", error.message());
        return AcceptLater();
      }
      Deal(std::move(socket));
      Accept();
    });
  }

  void Deal(tcp::socket socket) {
    error_code error;  // A socket that is already broken shows that when it is read.
    std::ignore = socket.set_option(tcp::no_delay(true), error);
    std::ignore = socket.set_option(tcp::socket::keep_alive(true), error);
    std::ignore = socket.non_blocking(true, error);
    const tcp::endpoint client = error ? tcp::endpoint() : socket.remote_endpoint(error);
    if (!error) threads_[dealt_++ % threads_.size()].Adopt(socket.release(), client.address().to_string());
  }

  void AcceptLater() {
    retry_timer_.expires_after(kAcceptRetryDelay);
    retry_timer_.async_wait([this](error_code /*error*/) { Accept(); });
  }

  void Stop(const ServerOptions& options, int signal) {
    Log(LogLevel::kInfo, "stopping");
    signals_.clear();  // A second signal ends the process at once.
    acceptor_.close();
    const auto deadline = std::chrono::steady_clock::now() + options.drain_timeout;
    if (options.on_stopping) options.on_stopping();
    options.drain->has_begun = true;
    if (signal == SIGTERM) AwaitClients(*options.drain, deadline);
    for (IoThread& thread : threads_) thread.ShutDown();
  }

  void AwaitClients(const Drain& drain, std::chrono::steady_clock::time_point deadline) {
    for (IoThread& thread : threads_) thread.CloseAtRest();
    while (hub_.sockets + drain.unfinished > 0 && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(kDrainInterval);
    }
  }

  Hub hub_;
  std::deque<IoThread> threads_;
  size_t dealt_ = 0;
  asio::io_context io_{1};
  size_t max_sockets_;
  tcp::acceptor acceptor_;
  asio::steady_timer retry_timer_;
  asio::signal_set signals_;
};

}  // namespace

bool IsLoopback(const std::string& address) {
  const std::optional<asio::ip::address> parsed = ParseAddress(address);
  return parsed && parsed->is_loopback();
}

Drain::Work::Work(Drain& drain) : drain_(drain) {
  ++drain_.unfinished;
  if (!drain_.has_begun) return;
  --drain_.unfinished;
  throw Error(sqlstate::kShuttingDown, "the server is stopping");
}

void CheckOptions(const ServerOptions& options) {
  ListenAddress(options.listen);
  try {
    if (options.admin_password) sql::access::Verifier::Of(*options.admin_password);
  } catch (const Error& error) {
    throw Error(error.State(), "--admin-password: {}", error.what());
  }
}

void Serve(sql::Database& database, const ServerOptions& options) {
  RaiseOpenFileLimit();
  Server(database, options).Run(options);
}

}  // namespace fulmar::server
