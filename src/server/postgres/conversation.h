#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/accounts.h"
#include "server/postgres/backend.h"
#include "server/postgres/roster.h"
#include "server/postgres/scram.h"
#include "server/postgres/startup.h"
#include "sql/database.h"

namespace fulmar::server::postgres {

// One connection's bytes in and bytes out, from the start-up packet on. It touches no socket and never waits for the
// client. One thread at a time uses it, and any may call HasSession and Terminate.
class Conversation {
 public:
  static constexpr size_t kMaxMessageBytes = size_t{64} << 20;

  // What a conversation needs in order to go on.
  enum class Next : uint8_t {
    kInput,
    kAnotherTurn,
    kCommit,       // As after GroupEnd::kCommitting.
    kSmallWorker,  // Advance, which will be brief.
    kLargeWorker,  // Advance.
    kClose,
  };

  struct Turn {
    Next next = Next::kInput;
    bool is_output_due = false;  // Whether the client may be waiting for it.
  };

  Conversation(sql::Database& database, Accounts& accounts, Roster& roster, std::string client)
      : database_(database), accounts_(accounts), roster_(roster), client_(std::move(client)) {}
  ~Conversation();

  void Receive(std::string_view bytes);

  // Whether Advance has anything to do before more is received.
  bool HasWork() const;

  // Works until `out` is due to be sent or the input runs out, which can take as long as a query does. Returns false
  // when the connection is to be closed once `out` has been sent.
  bool Advance(std::string& out);

  // Answers what can be served with no waiting, for a fraction of a millisecond at most.
  Turn AdvanceAtOnce(const std::function<void()>& wake, std::string& out);

  bool HasSession() const { return session_id_ != 0; }
  // Whether closing it now would interrupt nothing.
  bool IsAtRest() const { return consumed_ == input_.size() && (!backend_ || backend_->IsAtRest()); }

  // Makes Advance return soon, and do nothing more.
  void Terminate();

 private:
  struct Frame {
    char type = 0;
    std::string_view body;
    size_t size = 0;  // With the header.
    bool precedes_sync = false;
  };

  // A session that waits for its client to authenticate.
  struct Login {
    SessionRequest request;
    ScramExchange exchange;
  };

  bool Expects(char type) const;
  // The next message, if all of it has come. Throws for a header that no message can have.
  std::optional<Frame> PeekFrame() const;

  // Returns false if `work` throws, which ends the conversation.
  template <typename Work>
  bool Guarded(std::string& out, const Work& work);
  bool AnswerMessages(std::string& out);
  Turn AnswerAtOnce(const std::function<void()>& wake, std::string& out);
  // Returns nothing if the next step can follow.
  std::optional<Next> StepAtOnce(const std::function<void()>& wake, std::string& out);
  bool StartUp(std::string_view packet, std::string& out);
  void BeginLogin(SessionRequest request, std::string& out);
  void ContinueLogin(std::string_view body, std::string& out);
  void OpenSession(const SessionRequest& request, std::string& out);

  sql::Database& database_;
  Accounts& accounts_;
  Roster& roster_;
  const std::string client_;
  std::string input_;
  size_t consumed_ = 0;             // Of the input.
  bool has_ended_request_ = false;  // Whether the last message taken was the end of one.
  std::unique_ptr<Login> login_;
  std::unique_ptr<Backend> backend_;
  std::atomic<uint32_t> session_id_ = 0;
  std::atomic<bool> is_terminated_ = false;
};

}  // namespace fulmar::server::postgres
