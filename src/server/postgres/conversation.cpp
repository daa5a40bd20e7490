#include "server/postgres/conversation.h"

#include <chrono>
#include <exception>
#include <utility>

#include "base/log.h"
#include "server/postgres/replies.h"
#include "server/postgres/wire.h"
#include "sql/limits/allocation_guard.h"

namespace fulmar::server::postgres {
namespace {

constexpr char kTerminate = 'X';
constexpr size_t kKeptBufferBytes = size_t{16} << 10;

// Reading a longer message would itself keep other clients waiting.
constexpr size_t kMaxBytesAtOnce = size_t{128} << 10;
constexpr std::chrono::microseconds kLongestTurn{500};
constexpr size_t kStepsBetweenClockReadings = 8;

// After these, the client may be waiting, and must not also wait for what it sent next.
bool EndsRequest(char type) { return type == 'Q' || type == 'S' || type == 'H'; }

}  // namespace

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

template <typename Work>
bool Conversation::Guarded(std::string& out, const Work& work) {
  try {
    work();
    if (consumed_ == input_.size() && input_.capacity() > kKeptBufferBytes) {
      std::string().swap(input_);
      consumed_ = 0;
    }
    return true;
  } catch (const Error& error) {
    Log(LogLevel::kDebug, "closing a connection: {}", error.what());
    AppendError(Severity::kFatal, error, out);
  } catch (const std::exception& exception) {
    Log(LogLevel::kError, "closing a connection: {}", exception.what());
  }
  return false;
}

bool Conversation::Advance(std::string& out) {
  bool goes_on = false;
  return Guarded(out, [&] { goes_on = AnswerMessages(out); }) && goes_on;
}

Conversation::Turn Conversation::AdvanceAtOnce(const std::function<void()>& wake, std::string& out) {
  Turn turn;
  return Guarded(out, [&] { turn = AnswerAtOnce(wake, out); }) ? turn : Turn{Next::kClose};
}

void Conversation::Terminate() {
  is_terminated_ = true;
  roster_.Terminate(session_id_);
}

bool Conversation::Expects(char type) const {
  return type == kTerminate || (backend_ ? Backend::IsMessageType(type) : type == ScramExchange::kMessageType);
}

std::optional<Conversation::Frame> Conversation::PeekFrame() const {
  WireReader reader(std::string_view(input_).substr(consumed_));
  const bool has_type = backend_ || login_;
  const size_t type_bytes = has_type ? 1 : 0;
  if (reader.Remaining() < type_bytes + sizeof(uint32_t)) return std::nullopt;
  const char type = has_type ? reader.Read<char>() : '\0';
  if (has_type && !Expects(type)) {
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
  if (reader.Remaining() < length - sizeof(uint32_t)) {
    if (length > kMaxBytesAtOnce) sql::RequireRoom(length);
    return std::nullopt;
  }
  const std::string_view body = reader.Bytes(length - sizeof(uint32_t));
  return Frame{type, body, type_bytes + length, reader.Remaining() > 0 && reader.Read<char>() == 'S'};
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
    if (frame->type == kTerminate) return false;
    if (login_) {
      ContinueLogin(frame->body, out);
      break;
    }
    if (!backend_) return StartUp(frame->body, out);
    backend_->Handle(frame->type, frame->body, frame->precedes_sync, out);
    if (EndsRequest(frame->type)) break;
  }
  return true;
}

Conversation::Turn Conversation::AnswerAtOnce(const std::function<void()>& wake, std::string& out) {
  bool is_output_due = false;
  std::chrono::steady_clock::time_point deadline;
  for (size_t steps = 1; out.size() < Backend::kOutputLimit; ++steps) {
    if (const std::optional<Next> next = StepAtOnce(wake, out)) return {*next, is_output_due || next == Next::kInput};
    is_output_due |= has_ended_request_;
    if (steps % kStepsBetweenClockReadings != 0) continue;
    const auto now = std::chrono::steady_clock::now();
    if (steps == kStepsBetweenClockReadings) deadline = now + kLongestTurn;
    if (now > deadline) return {Next::kAnotherTurn, is_output_due};
  }
  return {Next::kAnotherTurn, true};
}

std::optional<Conversation::Next> Conversation::StepAtOnce(const std::function<void()>& wake, std::string& out) {
  Backend::Progress progress{};
  if (backend_ && backend_->IsPaused()) {
    progress = backend_->ResumeAtOnce(wake, out);
  } else {
    const std::optional<Frame> frame = PeekFrame();
    if (!frame) return Next::kInput;
    if (!backend_) return Next::kSmallWorker;
    if (frame->type == kTerminate) return Next::kClose;
    progress = frame->size > kMaxBytesAtOnce ? Backend::Progress::kPutOff
                                             : backend_->HandleAtOnce(frame->type, frame->body, wake, out);
    if (progress != Backend::Progress::kPutOff) consumed_ += frame->size;
    has_ended_request_ = EndsRequest(frame->type);
  }
  switch (progress) {
    case Backend::Progress::kDone:
      return std::nullopt;
    case Backend::Progress::kCommitting:
      return Next::kCommit;
    default:
      return backend_->TakeWasSmall() ? Next::kSmallWorker : Next::kLargeWorker;
  }
}

bool Conversation::StartUp(std::string_view packet, std::string& out) {
  const StartupPacket request = ParseStartupPacket(packet);
  if (const auto* cancel = std::get_if<CancelRequest>(&request)) {
    roster_.Cancel(cancel->key);
    return false;
  }
  if (const auto* session = std::get_if<SessionRequest>(&request)) {
    BeginLogin(*session, out);
  } else {
    out += 'N';  // No encryption. The client may go on without.
  }
  return true;
}

void Conversation::BeginLogin(SessionRequest request, std::string& out) {
  request.AppendNegotiation(out);
  request.session.client = client_;
  if (accounts_.IsOpen()) return OpenSession(request, out);
  Account account = accounts_.Find(request.session.user, client_);
  request.session.user = account.identity.user;
  request.session.user_id = account.identity.user_id;
  login_ = std::make_unique<Login>(Login{std::move(request), ScramExchange(std::move(account.verifier), out)});
}

void Conversation::ContinueLogin(std::string_view body, std::string& out) {
  try {
    if (!login_->exchange.Answer(body, out)) return;
  } catch (const Error& error) {
    throw error.State() == kBadPassword ? accounts_.Refuse(login_->request.session.user, client_) : error;
  }
  OpenSession(login_->request, out);
  login_.reset();
}

void Conversation::OpenSession(const SessionRequest& request, std::string& out) {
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
