#include "cluster/rpc/transport.h"

#include <arrow/buffer.h>
#include <arrow/flight/client.h>
#include <openssl/crypto.h>

#include <mutex>
#include <vector>

#include "cluster/rpc/hosting_server.h"

// Each call is a DoExchange, the one kind that can be cancelled while it waits for its first answer. The descriptor
// names it, and the messages have only metadata.
namespace fulmar::cluster {
namespace {

namespace flight = arrow::flight;

constexpr const char* kSecretHeader = "fulmar-secret";
constexpr int kConnectMilliseconds = 2000;
constexpr int kMostBackoffMilliseconds = 500;

void Require(const arrow::Status& status, std::string_view address) {
  if (!status.ok()) throw Error(kUnreachable, "the server at {} did not answer: {}", address, status.message());
}

template <typename T>
T Require(arrow::Result<T> result, std::string_view address) {
  Require(result.status(), address);
  return std::move(result).ValueUnsafe();
}

class FlightCall final : public Call {
 public:
  FlightCall(std::shared_ptr<flight::FlightClient> client, flight::FlightClient::DoExchangeResult stream,
             std::string address, Traffic& traffic)
      : client_(std::move(client)), stream_(std::move(stream)), address_(std::move(address)), traffic_(traffic) {}

  ~FlightCall() override {
    if (!has_ended_) stream_.reader->Cancel();
    std::ignore = stream_.writer->Close();
  }

  void Send(std::string body) {
    traffic_.sent_bytes += body.size();
    Require(stream_.writer->WriteMetadata(arrow::Buffer::FromString(std::move(body))), address_);
    Require(stream_.writer->DoneWriting(), address_);
  }

  std::optional<SharedBytes> Next() override {
    const std::shared_ptr<arrow::Buffer> message = Require(stream_.reader->Next(), address_).app_metadata;
    has_ended_ = message == nullptr;
    if (has_ended_) return std::nullopt;
    traffic_.received_bytes += message->size();
    return SharedBytes{std::string_view(*message), message};
  }

  void Cancel() override { stream_.reader->Cancel(); }

 private:
  std::shared_ptr<flight::FlightClient> client_;
  flight::FlightClient::DoExchangeResult stream_;
  const std::string address_;
  Traffic& traffic_;
  bool has_ended_ = false;
};

class FlightLink final : public Link {
 public:
  FlightLink(std::string address, const Credentials& credentials, Traffic& traffic)
      : address_(std::move(address)), traffic_(traffic) {
    flight::FlightClientOptions options = flight::FlightClientOptions::Defaults();
    options.generic_options = {{"grpc.enable_http_proxy", 0},
                               {"grpc.min_reconnect_backoff_ms", kConnectMilliseconds},
                               {"grpc.max_reconnect_backoff_ms", kMostBackoffMilliseconds}};
    if (credentials.tls) {
      options.tls_root_certs = credentials.tls->authorities;
      options.override_hostname = credentials.tls->peer_name;
    }
    const char* scheme = credentials.tls ? "grpc+tls://" : "grpc+tcp://";
    const flight::Location location = Require(flight::Location::Parse(scheme + address_), address_);
    client_ = Require(flight::FlightClient::Connect(location, options), address_);
    options_.headers.emplace_back(kSecretHeader, credentials.secret);
  }

  std::shared_ptr<Call> Start(const std::string& call, std::string body) override {
    auto stream = Require(client_->DoExchange(options_, flight::FlightDescriptor::Command(call)), address_);
    const auto started = std::make_shared<FlightCall>(client_, std::move(stream), address_, traffic_);
    {
      const std::scoped_lock lock(mutex_);
      if (is_closed_) throw Error(kUnreachable, "the server at {} has left the cluster", address_);
      std::erase_if(calls_, [](const auto& other) { return other.expired(); });
      calls_.push_back(started);
    }
    started->Send(std::move(body));
    return started;
  }

  void Close() override {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    for (const std::weak_ptr<Call>& each : calls_) {
      if (const auto call = each.lock()) call->Cancel();
    }
  }

 private:
  const std::string address_;
  Traffic& traffic_;
  std::shared_ptr<flight::FlightClient> client_;
  flight::FlightCallOptions options_;
  std::mutex mutex_;
  std::vector<std::weak_ptr<Call>> calls_;
  bool is_closed_ = false;
};

}  // namespace

class Listener::Server final : public HostingServer {
 public:
  Server() = default;
  Server(std::string secret, Handler handler, Traffic& traffic)
      : secret_(std::move(secret)), handler_(std::move(handler)), traffic_(&traffic) {}

  arrow::Status DoExchange(const flight::ServerCallContext& context,
                           std::unique_ptr<flight::FlightMessageReader> reader,
                           std::unique_ptr<flight::FlightMessageWriter> writer) override {
    if (!IsMember(context)) {
      return flight::MakeFlightError(flight::FlightStatusCode::Unauthenticated,
                                     "this call is for the cluster's servers");
    }
    try {
      const std::shared_ptr<arrow::Buffer> body = Require(reader->Next(), context.peer()).app_metadata;
      traffic_->received_bytes += body ? body->size() : 0;
      handler_(reader->descriptor().cmd, body ? std::string_view(*body) : "", [&](std::string_view answer) {
        traffic_->sent_bytes += answer.size();
        // Flight has copied metadata by the time that it returns.
        Require(writer->WriteMetadata(std::make_shared<arrow::Buffer>(answer)), context.peer());
        // Flight passes over a write that fails.
        if (context.is_cancelled()) throw Error(kUnreachable, "the caller has gone");
      });
      return arrow::Status::OK();
    } catch (const std::exception& error) {
      return arrow::Status::Invalid(error.what());
    }
  }

 private:
  bool IsMember(const flight::ServerCallContext& context) const {
    const auto shown = context.incoming_headers().find(kSecretHeader);
    return handler_ && shown != context.incoming_headers().end() && shown->second.size() == secret_.size() &&
           CRYPTO_memcmp(shown->second.data(), secret_.data(), secret_.size()) == 0;
  }

  const std::string secret_;
  const Handler handler_;  // Null outside a cluster.
  Traffic* traffic_ = nullptr;
};

Listener::Listener(const std::string& host, uint16_t port, Credentials credentials, Handler handler, Traffic& traffic)
    : server_(std::make_unique<Server>(std::move(credentials.secret), std::move(handler), traffic)) {
  server_->Start(host, port, credentials.tls, std::nullopt);
}

Listener::Listener(const std::string& host, uint16_t port, const std::optional<TlsKeys>& tls, uint64_t most_bytes)
    : server_(std::make_unique<Server>()) {
  server_->Start(host, port, tls, most_bytes);
}

Listener::~Listener() {
  const auto now = std::chrono::system_clock::now();
  std::ignore = server_->Shutdown(&now);
}

uint16_t Listener::Port() const { return static_cast<uint16_t>(server_->port()); }

void Listener::Welcome(std::shared_ptr<Guest> guest) { server_->Welcome(std::move(guest)); }

std::shared_ptr<Link> Link::To(const std::string& address, const Credentials& credentials, Traffic& traffic) {
  return std::make_shared<FlightLink>(address, credentials, traffic);
}

}  // namespace fulmar::cluster
