#include "server/server.h"

#include <sys/resource.h>

#include <array>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <chrono>
#include <csignal>
#include <map>
#include <memory>
#include <utility>

#include "base/elastic_pool.h"
#include "base/log.h"
#include "server/postgres/conversation.h"

// One thread does all the waiting: it accepts, reads and writes. When a connection has a whole message, its
// conversation moves to a worker thread, and comes back with something to send. It moves again only when that has been
// sent, so a client that doesn't read holds up its own query, and no thread.
namespace fulmar::server {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::chrono::seconds kStartupTimeout{60};
constexpr std::chrono::seconds kLingerTimeout{3};
constexpr std::chrono::milliseconds kAcceptRetryDelay{100};

// Reading goes on during a query, to notice a client that vanishes, until this much is waiting.
constexpr size_t kReadAheadBytes = size_t{1} << 20;
constexpr size_t kKeptBufferBytes = size_t{16} << 10;

// Sockets beyond the sessions' limit, for cancel requests and for telling clients that the server is full.
constexpr size_t kSpareSockets = 128;

class Connection;

// What the connections share. Only `workers` and `roster` are used off the I/O thread.
struct Hub {
  Hub(sql::Database& served, size_t max_connections) : database(served), roster(max_connections) {}

  sql::Database& database;
  postgres::Roster roster;
  asio::io_context io{1};
  std::map<const Connection*, std::weak_ptr<Connection>> connections;
  std::array<char, size_t{256} << 10> read_buffer{};
  ElasticPool workers;
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Hub& hub, tcp::socket socket)
      : hub_(hub),
        socket_(std::move(socket)),
        timer_(hub.io),
        conversation_(std::make_unique<postgres::Conversation>(hub.database, hub.roster)) {}

  void Start() {
    hub_.connections[this] = weak_from_this();
    error_code ignored;  // A socket that is already broken shows that when it is read.
    std::ignore = socket_.non_blocking(true, ignored);
    std::ignore = socket_.set_option(tcp::no_delay(true), ignored);
    std::ignore = socket_.set_option(tcp::socket::keep_alive(true), ignored);
    timer_.expires_after(kStartupTimeout);
    timer_.async_wait([self = shared_from_this()](error_code error) {
      if (!error && self->conversation_ && !self->conversation_->HasSession()) self->Drop();
    });
    Read();
  }

  // Tells the client that the server is stopping, once the running statement has been cancelled.
  void ShutDown() {
    if (!conversation_) return;
    is_shutting_down_ = true;
    conversation_->Terminate();
    DropAfter(kLingerTimeout);
    Proceed();
  }

 private:
  // Waits without a buffer, so that an idle connection holds none.
  void Read() {
    if (is_reading_ || received_.size() >= kReadAheadBytes || !socket_.is_open()) return;
    is_reading_ = true;
    socket_.async_wait(tcp::socket::wait_read, [self = shared_from_this()](error_code error) {
      self->is_reading_ = false;
      self->TakeInput(error);
    });
  }

  void TakeInput(error_code error) {
    const size_t size = error ? 0 : socket_.read_some(asio::buffer(hub_.read_buffer), error);
    if (error && error != asio::error::would_block) return Drop();
    if (conversation_) received_.append(hub_.read_buffer.data(), size);
    Proceed();
  }

  // Takes whichever step is next.
  void Proceed() {
    if (!is_working_ && !is_writing_ && conversation_) {
      if (is_shutting_down_ && !std::exchange(has_ended_, true)) {
        postgres::AppendError(postgres::Severity::kFatal,
                              Error(sqlstate::kShuttingDown, "terminating connection: the server is stopping"),
                              output_);
      }
      if (!socket_.is_open()) {
        CloseSession();
      } else if (!output_.empty()) {
        Write();
      } else if (has_ended_) {
        Linger();
      } else {
        Work();
      }
    }
    Read();
  }

  void Work() {
    if (!conversation_->HasWork()) {
      conversation_->Receive(std::exchange(received_, {}));
      if (!conversation_->HasWork()) {
        if (output_.capacity() > kKeptBufferBytes) std::string().swap(output_);
        return;
      }
    }
    is_working_ = true;
    hub_.workers.Run([self = shared_from_this(), work = asio::make_work_guard(hub_.io)]() mutable {
      const bool goes_on = self->conversation_->Advance(self->output_);
      asio::post(work.get_executor(), [self = std::move(self), goes_on] {
        self->is_working_ = false;
        self->has_ended_ = !goes_on;
        self->Proceed();
      });
    });
  }

  void Write() {
    is_writing_ = true;
    asio::async_write(socket_, asio::buffer(output_), [self = shared_from_this()](error_code error, size_t /*size*/) {
      self->is_writing_ = false;
      self->output_.clear();
      if (error) return self->Drop();
      self->Proceed();
    });
  }

  // Closing with input unread would reset the connection, and the client could lose the last error.
  void Linger() {
    CloseSession();
    if (is_shutting_down_ && received_.empty()) return Drop();
    received_.clear();
    error_code ignored;
    std::ignore = socket_.shutdown(tcp::socket::shutdown_send, ignored);
    DropAfter(kLingerTimeout);
  }

  void DropAfter(std::chrono::seconds delay) {
    timer_.expires_after(delay);
    timer_.async_wait([self = shared_from_this()](error_code error) {
      if (!error) self->Drop();
    });
  }

  // Closes the socket, and cancels whatever the client was waiting for.
  void Drop() {
    hub_.connections.erase(this);
    error_code ignored;
    std::ignore = socket_.close(ignored);
    timer_.cancel();
    if (conversation_) conversation_->Terminate();
    Proceed();
  }

  // Rolling back can take a while, so it is done on a worker.
  void CloseSession() {
    hub_.workers.Run([conversation = std::shared_ptr(std::move(conversation_)),
                      work = asio::make_work_guard(hub_.io)]() mutable { conversation.reset(); });
  }

  Hub& hub_;
  tcp::socket socket_;
  asio::steady_timer timer_;
  std::string received_;

  // While `is_working_`, these two belong to a worker. The conversation is null once it is over.
  std::unique_ptr<postgres::Conversation> conversation_;
  std::string output_;

  bool is_working_ = false;
  bool is_reading_ = false;
  bool is_writing_ = false;
  bool has_ended_ = false;
  bool is_shutting_down_ = false;
};

asio::ip::address ListenAddress(const std::string& text) {
  error_code error;
  const asio::ip::address address = asio::ip::make_address(text == "localhost" ? "127.0.0.1" : text, error);
  if (error) throw Error(sqlstate::kBadParameter, "\"{}\" is not an IP address", text);
  if (!address.is_loopback()) {
    throw Error(sqlstate::kBadParameter,
                "can't listen on {}: there is no authentication yet, so only a loopback address is allowed", text);
  }
  return address;
}

std::string Describe(const tcp::endpoint& endpoint) {
  const std::string host = endpoint.address().to_string();
  return fmt::format("{}:{}", endpoint.address().is_v6() ? "[" + host + "]" : host, endpoint.port());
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
      : hub_(std::make_unique<Hub>(database, options.max_connections)),
        max_sockets_(options.max_connections + kSpareSockets),
        acceptor_(hub_->io),
        retry_timer_(hub_->io),
        signals_(hub_->io, SIGINT, SIGTERM) {
    const tcp::endpoint endpoint(ListenAddress(options.listen), options.postgres_port);
    try {
      acceptor_ = tcp::acceptor(hub_->io, endpoint);
    } catch (const boost::system::system_error& error) {
      throw Error(sqlstate::kIoError, "can't listen on {}: {}", Describe(endpoint), error.code().message());
    }
  }

  void Run(const ServerOptions& options) {
    signals_.async_wait([this](error_code /*error*/, int /*signal*/) { Stop(); });
    Accept();
    Log(LogLevel::kInfo, "listening on postgresql://{}", Describe(acceptor_.local_endpoint()));
    const std::stop_callback on_stop(options.stop, [this] { asio::post(hub_->io, [this] { signals_.cancel(); }); });
    if (options.on_listening) options.on_listening(acceptor_.local_endpoint().port());
    hub_->io.run();
  }

 private:
  void Accept() {
    if (!acceptor_.is_open()) return;
    if (hub_->connections.size() >= max_sockets_) return AcceptLater();
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      if (!acceptor_.is_open()) return;
      if (error) {
        Log(LogLevel::kWarning, "can't accept a connection: {}", error.message());
        return AcceptLater();
      }
      std::make_shared<Connection>(*hub_, std::move(socket))->Start();
      Accept();
    });
  }

  void AcceptLater() {
    retry_timer_.expires_after(kAcceptRetryDelay);
    retry_timer_.async_wait([this](error_code /*error*/) { Accept(); });
  }

  void Stop() {
    Log(LogLevel::kInfo, "stopping");
    signals_.clear();  // A second signal ends the process at once.
    acceptor_.close();
    for (const auto& [key, connection] : std::exchange(hub_->connections, {})) {
      if (const auto alive = connection.lock()) alive->ShutDown();
    }
  }

  std::unique_ptr<Hub> hub_;
  size_t max_sockets_;
  tcp::acceptor acceptor_;
  asio::steady_timer retry_timer_;
  asio::signal_set signals_;
};

}  // namespace

void CheckListenAddress(const std::string& address) { ListenAddress(address); }

void Serve(sql::Database& database, const ServerOptions& options) {
  RaiseOpenFileLimit();
  Server(database, options).Run(options);
}

}  // namespace fulmar::server
