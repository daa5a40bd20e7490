// A connection starts with a preamble, and a frame that says who calls. A frame is a length of four bytes and some
// messages, each after its own length:
//   a call     RpcRequestHeaderProto, RequestHeaderProto, the arguments
//   an answer  RpcResponseHeaderProto, and the result if it is a success
// The numbers of the fields, here and in the rest of this folder, are those of Hadoop's .proto files.

#include "store/hdfs/native/rpc_client.h"

#include <fmt/ranges.h>

#include <utility>

#include "base/byte_codec.h"
#include "store/hdfs/hadoop_configuration.h"
#include "store/hdfs/hdfs_calls.h"
#include "store/hdfs/hdfs_failures.h"
#include "store/http/digests.h"
#include "store/surroundings.h"

namespace fulmar::store {
namespace {

constexpr std::string_view kProtocol = "org.apache.hadoop.hdfs.protocol.ClientProtocol";
// Version 9, the usual class of service, and no SASL.
constexpr std::string_view kPreamble{"hrpc\x09\0\0", 7};
constexpr int32_t kContextCallId = -3;
constexpr uint64_t kProtobufKind = 2;
// A busy NameNode closes a connection after 20 s.
constexpr std::chrono::seconds kIdleLifetime{10};

enum RpcStatus : uint8_t { kSuccess = 0, kRefusal = 1 };

std::string Frame(const std::string& messages) { return BigEndian(messages.size(), 4) + messages; }

std::string_view TakeMessage(std::string_view& frame) {
  const auto fail = [](const char* fault) { throw Error(kUnavailable, "the NameNode's answer {}", fault); };
  const uint64_t size = TakeNumber(frame, fail);
  return TakeBytes(frame, size, fail);
}

HdfsFailure FailureIn(const ProtoReader& header) {
  const std::string java_class = header.BytesOrEmpty(4);
  return ReadFailure({java_class.substr(java_class.find_last_of(".$") + 1), header.BytesOrEmpty(5)});
}

}  // namespace

RpcClient::RpcClient(Url url, std::vector<std::string> addresses, Retrier& retrier)
    : url_(std::move(url)),
      addresses_(std::move(addresses)),
      user_(HadoopUserName()),
      client_id_(FromHex(RandomId())),
      retrier_(retrier),
      idle_(kIdleLifetime) {}

ProtoReader RpcClient::Call(const RpcCall& call) {
  Sending sending = NewSending();
  return retrier_.Run([&] { return AskActive(call, sending); });
}

std::optional<ProtoReader> RpcClient::CallUnless(const RpcCall& call, std::string_view phrase) {
  Sending sending = NewSending();
  return retrier_.Run([&]() -> std::optional<ProtoReader> {
    try {
      return AskActive(call, sending);
    } catch (const Error& error) {
      if (std::string_view(error.what()).find(phrase) == std::string_view::npos) throw;
      return std::nullopt;
    }
  });
}

ProtoReader RpcClient::CallOnce(const RpcCall& call) {
  Sending sending = NewSending();
  return AskActive(call, sending);
}

ProtoReader RpcClient::AskActive(const RpcCall& call, Sending& sending) {
  CheckHdfsName(UrlOf(call.path));
  const auto failure = [&](SqlState state, std::string_view reason) {
    return Error(state, "{} of {} failed: {}", call.method, ToString(UrlOf(call.path)), reason);
  };
  std::vector<std::string> reasons;
  for (size_t tried = 0, first = active_; tried < addresses_.size(); ++tried) {
    const size_t node = (first + tried) % addresses_.size();
    try {
      if (std::optional<ProtoReader> answer = Ask(addresses_[node], call, sending)) {
        active_ = node;
        return std::move(*answer);
      }
    } catch (const Error& error) {
      if (error.State() != kUnavailable) throw failure(error.State(), error.what());
      reasons.emplace_back(error.what());
    }
  }
  throw failure(kUnavailable, reasons.empty() ? "no NameNode is active" : fmt::format("{}", fmt::join(reasons, "; ")));
}

std::optional<ProtoReader> RpcClient::Ask(const std::string& address, const RpcCall& call, Sending& sending) {
  std::unique_ptr<Socket> socket = idle_.Take(address);
  const std::string greeting = socket ? "" : Greeting();
  if (!socket) socket = std::make_unique<Socket>(address, retrier_);
  socket->SetCleanup(call.is_cleanup);
  const std::string method = ProtoWriter().Bytes(1, call.method).Bytes(2, kProtocol).Number(3, 1).Delimited();
  const std::string request = Frame(Header(sending) + method + call.arguments.Delimited());
  ++sending.earlier_tries;
  socket->Send(greeting, request);

  std::string_view frame = socket->Receive(socket->ReceiveBigEndian(4));
  const ProtoReader header(TakeMessage(frame));
  const uint64_t status = header.Number(2);
  // Any other status is that of the whole connection, which the server then closes.
  if (status == kSuccess || status == kRefusal) {
    if (std::cmp_not_equal(header.Number(1), sending.id))
      throw Error(kUnavailable, "{} answered another call", address);
    std::optional answer = status == kSuccess ? std::optional(ProtoReader(TakeMessage(frame))) : std::nullopt;
    idle_.Keep(std::move(socket));
    if (answer) return answer;
  }
  const HdfsFailure failure = FailureIn(header);
  if (failure.is_standby) return std::nullopt;
  throw Error(failure.state, "{}", failure.reason);
}

std::string RpcClient::Header(const Sending& sending) const {
  ProtoWriter header;
  header.Number(1, kProtobufKind).Number(2, 0).Signed(3, sending.id).Bytes(4, client_id_);
  return header.Signed(5, sending.earlier_tries).Delimited();
}

std::string RpcClient::Greeting() const {
  const std::string context = ProtoWriter().Message(2, ProtoWriter().Bytes(1, user_)).Bytes(3, kProtocol).Delimited();
  return std::string(kPreamble) + Frame(Header({kContextCallId, -1}) + context);
}

}  // namespace fulmar::store
