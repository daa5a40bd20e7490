#include "replicate/hive/thrift_client.h"

#include <pwd.h>
#include <sys/socket.h>
#include <thrift/TApplicationException.h>
#include <thrift/protocol/TBinaryProtocol.h>
#include <thrift/transport/TBufferTransports.h>
#include <thrift/transport/TSocket.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "base/error.h"
#include "base/log.h"

namespace fulmar::replicate::hive {
namespace {

namespace thrift = apache::thrift;
using thrift::transport::TTransportException;

constexpr int kConnectMilliseconds = 10'000;
// Dropping or renaming a table of many partitions takes a metastore minutes.
constexpr int kAnswerMilliseconds = 300'000;
constexpr uint32_t kBufferBytes = 64 << 10;

// The one that Hadoop's programs would act as.
std::string UserName() {
  if (const char* name = std::getenv("HADOOP_USER_NAME")) return name;
  const passwd* account = getpwuid(geteuid());
  return account != nullptr ? account->pw_name : std::to_string(geteuid());
}

}  // namespace

// Throws Thrift's exceptions.
class ThriftClient::Connection {
 public:
  Connection(const std::string& address, std::stop_token stop) : stop_(std::move(stop)) {
    const size_t colon = address.rfind(':');
    std::string host = address.substr(0, colon);
    std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
    const auto limits = std::make_shared<thrift::TConfiguration>(INT_MAX);
    socket_ = std::make_shared<thrift::transport::TSocket>(host, std::stoi(address.substr(colon + 1)), limits);
    socket_->setConnTimeout(kConnectMilliseconds);
    socket_->setRecvTimeout(kAnswerMilliseconds);
    socket_->setSendTimeout(kAnswerMilliseconds);
    socket_->open();
    buffer_ = std::make_shared<thrift::transport::TBufferedTransport>(socket_, kBufferBytes, limits);
    protocol_ = std::make_unique<thrift::protocol::TBinaryProtocol>(buffer_, 0, 0, /*strict_read=*/true, true);
    static const std::string kUser = UserName();
    Call("set_ugi", Value::Struct({{1, Value::String(kUser)}, {2, Value::Strings({})}}));
  }

  Value Call(const std::string& method, const Value& arguments) {
    const std::stop_callback interrupt(stop_,
                                       [descriptor = socket_->getSocketFD()] { shutdown(descriptor, SHUT_RDWR); });
    protocol_->writeMessageBegin(method, thrift::protocol::T_CALL, 0);
    arguments.Write(*protocol_);
    protocol_->writeMessageEnd();
    buffer_->flush();

    std::string answered;
    thrift::protocol::TMessageType type = thrift::protocol::T_REPLY;
    int32_t sequence = 0;
    protocol_->readMessageBegin(answered, type, sequence);
    Value result = Value::ReadStruct(*protocol_);
    protocol_->readMessageEnd();
    if (type != thrift::protocol::T_EXCEPTION) return result;
    const bool is_unknown = result[2].Number() == thrift::TApplicationException::UNKNOWN_METHOD;
    throw Error(is_unknown ? sqlstate::kUnsupported : sqlstate::kWrongState, "the metastore at {}:{} failed {}: {}",
                socket_->getHost(), socket_->getPort(), method, result[1].Text());
  }

 private:
  std::stop_token stop_;
  std::shared_ptr<thrift::transport::TSocket> socket_;
  std::shared_ptr<thrift::transport::TBufferedTransport> buffer_;
  std::unique_ptr<thrift::protocol::TProtocol> protocol_;
};

ThriftClient::ThriftClient(std::string address, std::stop_token stop)
    : address_(std::move(address)), stop_(std::move(stop)) {
  // The library would print what it also throws.
  thrift::GlobalOutput.setOutputFunction([](const char* line) { LogLine(LogLevel::kDebug, line); });
}

ThriftClient::~ThriftClient() = default;

Value ThriftClient::Call(const std::string& method, const Value& arguments) {
  try {
    if (auto kept = TakeIdle()) {
      try {
        return CallOn(std::move(kept), method, arguments);
      } catch (const TTransportException& error) {
        if (error.getType() == TTransportException::TIMED_OUT || stop_.stop_requested()) throw;
        // The metastore has restarted, or a firewall has forgotten them.
        const std::scoped_lock lock(mutex_);
        idle_.clear();
      }
    }
    return CallOn(std::make_unique<Connection>(address_, stop_), method, arguments);
  } catch (const thrift::protocol::TProtocolException& error) {
    throw Error(sqlstate::kConnectionFailure, "{} does not answer as a metastore without SASL or TLS does: {}",
                address_, error.what());
  } catch (const thrift::TException& error) {
    if (stop_.stop_requested()) throw Error(sqlstate::kCancelled, "the replicator is stopping");
    throw Error(sqlstate::kConnectionFailure, "the metastore at {} does not answer: {}", address_, error.what());
  }
}

std::unique_ptr<ThriftClient::Connection> ThriftClient::TakeIdle() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return nullptr;
  auto connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

Value ThriftClient::CallOn(std::unique_ptr<Connection> connection, const std::string& method, const Value& arguments) {
  Value result = connection->Call(method, arguments);
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(connection));
  return result;
}

}  // namespace fulmar::replicate::hive
