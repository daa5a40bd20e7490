#include "server/connection.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/priority.h"
#include "server/postgres/replies.h"

namespace fulmar::server {
namespace {

using Next = postgres::Conversation::Next;

constexpr std::chrono::seconds kStartupTimeout{60};
constexpr std::chrono::seconds kLingerTimeout{3};

// Reading goes on during a query, to notice a client that vanishes, until this much is waiting.
constexpr size_t kReadAheadBytes = size_t{1} << 20;
constexpr size_t kKeptBufferBytes = size_t{16} << 10;

constexpr SqlState kIdleSession = "57P05";
constexpr SqlState kIdleTransaction = "25P03";

Error Stopping() { return {sqlstate::kShuttingDown, "terminating connection: the server is stopping"}; }

bool MayTryAgain() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Connection::Connection(IoThread& thread, int socket, std::string client)
    : thread_(thread),
      socket_(socket),
      wake_([this, loop = thread.loop_] { loop->Post([this] { Resume(); }); }),
      conversation_(std::make_unique<postgres::Conversation>(thread.hub_.database, thread.hub_.accounts,
                                                             thread.hub_.roster, std::move(client))) {
  if (const auto& tls = thread.hub_.options.tls) encryption_ = std::make_unique<postgres::Encryption>(*tls);
}

void Connection::Start() {
  CloseSocketAfter(kStartupTimeout, /*unless_in_session=*/true);
  if (thread_.loop_->Add(socket_, *this)) return;
  CloseSocket();
  Proceed();
}

void Connection::ShutDown() {
  End(Stopping());
  Proceed();
}

void Connection::CountSecond() {
  if (state_ != State::kFree) silent_seconds_ = 0;
  if (state_ != State::kFree || !conversation_ || !conversation_->HasSession()) return;
  const bool is_at_rest = IsAtRest();
  const ServerOptions& options = thread_.hub_.options;
  const unsigned limit = is_at_rest ? options.idle_seconds : options.idle_transaction_seconds;
  if (++silent_seconds_ <= limit || limit == 0) return;
  End(Error(is_at_rest ? kIdleSession : kIdleTransaction, "terminating connection: it has been silent for {} s ({})",
            limit, is_at_rest ? "--idle-timeout" : "--idle-transaction-timeout"));
  Proceed();
}

void Connection::OnReady(bool can_read, bool can_write) {
  if (can_read) Read();
  if (can_write && is_blocked_) Write();
  Proceed();
}

// The buffer is the thread's, so that an idle connection holds none.
void Connection::Read() {
  const ssize_t size = recv(socket_, thread_.read_buffer_.data(), thread_.read_buffer_.size(), 0);
  if (size == 0 || (size < 0 && !MayTryAgain())) return CloseSocket();
  if (size < 0 || !conversation_) return;
  silent_seconds_ = 0;
  NoteSmallRequest();
  const std::string_view bytes(thread_.read_buffer_.data(), size);
  if (!encryption_) return Receive(bytes);
  std::string plain;
  const bool goes_on = encryption_->Receive(bytes, plain);
  // A worker may have the conversation's output, but never this.
  if (!goes_on || state_ == State::kFree) Send(encryption_->output);
  goes_on ? Receive(plain) : CloseSocket();
}

void Connection::Receive(std::string_view bytes) {
  if (state_ == State::kFree && received_.empty() && !conversation_->HasWork()) {
    conversation_->Receive(bytes);
  } else {
    received_ += bytes;
  }
}

void Connection::Write() {
  if (!encryption_) return Send(output_);
  try {
    encryption_->Send(output_);
  } catch (const Error&) {
    CloseSocket();
  }
  output_.clear();
  Send(encryption_->output);
  if (!is_blocked_ && encryption_->output.capacity() > kKeptBufferBytes) std::string().swap(encryption_->output);
}

void Connection::Send(std::string& bytes) {
  if (bytes.empty() || socket_ < 0) return;
  const ssize_t size = send(socket_, bytes.data() + sent_, bytes.size() - sent_, MSG_NOSIGNAL);
  if (size < 0 && !MayTryAgain()) return CloseSocket();
  if (size > 0) silent_seconds_ = 0;
  sent_ += std::max<ssize_t>(size, 0);
  is_blocked_ = sent_ < bytes.size();
  if (is_blocked_) return;
  sent_ = 0;
  bytes.clear();
}

void Connection::Proceed() {
  for (bool has_more = true; has_more && state_ == State::kFree && conversation_;) {
    if (last_word_ && !std::exchange(has_ended_, true)) {
      postgres::AppendError(postgres::Severity::kFatal, *last_word_, output_);
    }
    if (has_ended_) Write();
    if (socket_ < 0) {
      CloseSession();
    } else if (is_blocked_) {
      break;
    } else if (has_ended_) {
      Linger();
    } else {
      has_more = TakeTurn() || socket_ < 0;
      if (!has_more && thread_.is_draining_ && IsAtRest()) End(Stopping());
      has_more |= last_word_.has_value();
    }
  }
  if (socket_ >= 0) return Watch();
  if (!conversation_ && !std::exchange(is_removed_, true)) thread_.Remove(this);
}

bool Connection::TakeTurn() {
  if (!received_.empty() && !conversation_->HasWork()) conversation_->Receive(std::exchange(received_, {}));
  const auto [next, is_output_due] = conversation_->AdvanceAtOnce(wake_, output_);
  if (is_output_due) Write();
  switch (next) {
    case Next::kInput:
      if (output_.empty() && output_.capacity() > kKeptBufferBytes) std::string().swap(output_);
      return !received_.empty();
    case Next::kClose:
      has_ended_ = true;
      return true;
    case Next::kAnotherTurn:
      wake_();
      [[fallthrough]];
    case Next::kCommit:
      state_ = State::kWaiting;
      return false;
    default:
      if (!is_blocked_ && socket_ >= 0)
        HandTo(next == Next::kSmallWorker ? thread_.hub_.small_workers : thread_.hub_.large_workers);
      return false;
  }
}

void Connection::HandTo(ElasticPool& workers) {
  state_ = State::kAtWorker;
  workers.Run([this, loop = thread_.loop_] {
    const bool goes_on = conversation_->Advance(output_);
    loop->Post([this, goes_on] {
      has_ended_ = !goes_on;
      Write();
      Resume();
    });
  });
}

void Connection::Resume() {
  state_ = State::kFree;
  Proceed();
}

void Connection::Watch() {
  const bool wants_input = received_.size() < kReadAheadBytes;
  if (wants_input == watches_input_ && is_blocked_ == watches_room_) return;
  watches_input_ = wants_input;
  watches_room_ = is_blocked_;
  thread_.loop_->Change(socket_, *this, watches_input_, watches_room_);
}

bool Connection::IsAtRest() const {
  return state_ == State::kFree && !is_blocked_ && received_.empty() && conversation_->IsAtRest();
}

void Connection::End(Error reason) {
  if (!conversation_ || last_word_) return;
  last_word_ = std::move(reason);
  conversation_->Terminate();
  CloseSocketAfter(kLingerTimeout, /*unless_in_session=*/false);
}

// Closing with input unread would reset the connection, and the client could lose the last error.
void Connection::Linger() {
  CloseSession();
  if (encryption_) {
    encryption_->Close();
    Send(encryption_->output);
  }
  if (socket_ < 0) return;
  if (last_word_ && received_.empty()) return CloseSocket();
  received_.clear();
  shutdown(socket_, SHUT_WR);
  CloseSocketAfter(kLingerTimeout, /*unless_in_session=*/false);
}

// Rolling back can take a while, so it is done on a worker.
void Connection::CloseSession() {
  thread_.hub_.small_workers.Run([conversation = conversation_.release()] { delete conversation; });
}

// Also cancels whatever the client was waiting for.
void Connection::CloseSocket() {
  if (socket_ < 0) return;
  close(std::exchange(socket_, -1));
  is_blocked_ = false;
  alarm_.reset();
  if (conversation_) conversation_->Terminate();
}

void Connection::CloseSocketAfter(std::chrono::seconds delay, bool unless_in_session) {
  const auto expire = [weak = weak_from_this(), unless_in_session] {
    const auto self = weak.lock();
    if (!self || (unless_in_session && (!self->conversation_ || self->conversation_->HasSession()))) return;
    self->CloseSocket();
    self->Proceed();
  };
  alarm_.emplace(thread_.hub_.clock, std::chrono::steady_clock::now() + delay,
                 [loop = thread_.loop_, expire] { loop->Post(expire); });
}

}  // namespace fulmar::server
