#include "server/postgres/conversation.h"

#include <exception>
#include <random>
#include <utility>

#include "base/log.h"
#include "server/postgres/replies.h"
#include "server/postgres/wire.h"

namespace fulmar::server::postgres {
namespace {

constexpr char kTerminate = 'X';
constexpr size_t kKeptBufferBytes = size_t{16} << 10;

// After these, the client may be waiting, and must not also wait for what it sent next.
bool EndsRequest(char type) { return type == 'Q' || type == 'S' || type == 'H'; }

}  // namespace

BackendKey Roster::Add(Backend& backend, size_t secret_bytes) {
  std::random_device random;
  BackendKey key;
  while (key.secret.size() < secret_bytes) Append<uint32_t>(random(), key.secret);

  const std::scoped_lock lock(mutex_);
  if (entries_.size() >= limit_) {
    throw Error(sqlstate::kTooManyConnections, "too many clients already: the limit is {}", limit_);
  }
  do {
    key.id = last_id_ = last_id_ % INT32_MAX + 1;
  } while (!entries_.try_emplace(key.id, Entry{&backend, key.secret}).second);
  return key;
}

void Roster::Remove(uint32_t id) {
  const std::scoped_lock lock(mutex_);
  entries_.erase(id);
}

void Roster::Cancel(const BackendKey& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key.id);
  if (found != entries_.end() && found->second.secret == key.secret) found->second.backend->Cancel();
}

void Roster::Terminate(uint32_t id) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = entries_.find(id); found != entries_.end()) found->second.backend->Terminate();
}

Conversation::~Conversation() { roster_.Remove(session_id_); }

void Conversation::Receive(std::string_view bytes) {
  input_.erase(0, std::exchange(consumed_, 0));
  input_ += bytes;
}

bool Conversation::HasWork() const {
  try {
    return (backend_ && backend_->IsPaused()) || PeekFrame().has_value();
  } catch (const Error&) {
    return true;  // Advance reports it.
  }
}

bool Conversation::Advance(std::string& out) {
  try {
    const bool goes_on = AnswerMessages(out);
    if (consumed_ == input_.size() && input_.capacity() > kKeptBufferBytes) {
      std::string().swap(input_);
      consumed_ = 0;
    }
    return goes_on;
  } catch (const Error& error) {
    Log(LogLevel::kDebug, "closing a connection: {}", error.what());
    AppendError(Severity::kFatal, error, out);
  } catch (const std::exception& exception) {
    Log(LogLevel::kError, "closing a connection: {}", exception.what());
  }
  return false;
}

void Conversation::Terminate() {
  is_terminated_ = true;
  roster_.Terminate(session_id_);
}

std::optional<Conversation::Frame> Conversation::PeekFrame() const {
  WireReader reader(std::string_view(input_).substr(consumed_));
  const size_t type_bytes = backend_ ? 1 : 0;
  if (reader.Remaining() < type_bytes + sizeof(uint32_t)) return std::nullopt;
  const char type = backend_ ? reader.Read<char>() : '\0';
  if (backend_ && type != kTerminate && !Backend::IsMessageType(type)) {
    throw Error(sqlstate::kProtocolViolation, "invalid frontend message type {:d}", type);
  }
  const size_t length = reader.Read<uint32_t>();
  if (length < sizeof(uint32_t) || (!backend_ && length > kMaxStartupBytes)) {
    throw Error(sqlstate::kProtocolViolation, "invalid message length {}", length);
  }
  if (length > kMaxMessageBytes) {
    throw Error(sqlstate::kLimitExceeded, "a message of {} bytes is over the limit of {} MiB", length,
                kMaxMessageBytes >> 20);
  }
  if (reader.Remaining() < length - sizeof(uint32_t)) return std::nullopt;
  return Frame{type, reader.Bytes(length - sizeof(uint32_t)), type_bytes + length};
}

bool Conversation::AnswerMessages(std::string& out) {
  while (!is_terminated_ && out.size() < Backend::kOutputLimit) {
    if (backend_ && backend_->IsPaused()) {
      backend_->Resume(out);
      break;
    }
    const std::optional<Frame> frame = PeekFrame();
    if (!frame) break;
    consumed_ += frame->size;
    if (!backend_) return StartUp(frame->body, out);
    if (frame->type == kTerminate) return false;
    backend_->Handle(frame->type, frame->body, out);
    if (EndsRequest(frame->type)) break;
  }
  return true;
}

bool Conversation::StartUp(std::string_view packet, std::string& out) {
  const StartupPacket request = ParseStartupPacket(packet);
  if (const auto* cancel = std::get_if<CancelRequest>(&request)) {
    roster_.Cancel(cancel->key);
    return false;
  }
  if (const auto* session = std::get_if<SessionRequest>(&request)) {
    OpenSession(*session, out);
  } else {
    out += 'N';  // No encryption. The client may go on without.
  }
  return true;
}

void Conversation::OpenSession(const SessionRequest& request, std::string& out) {
  request.AppendNegotiation(out);
  backend_ = std::make_unique<Backend>(database_.Connect(request.session), database_.SpillDirectory());
  const BackendKey key = roster_.Add(*backend_, request.SecretBytes());
  session_id_ = key.id;
  AppendMessage(reply::kAuthentication, out, [&] { Append<int32_t>(0, out); });
  AppendMessage(reply::kBackendKey, out, [&] {
    Append<uint32_t>(key.id, out);
    out += key.secret;
  });
  backend_->AppendReady(out);
}

}  // namespace fulmar::server::postgres
