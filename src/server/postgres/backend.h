#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "server/postgres/copy_in.h"
#include "server/postgres/portal.h"
#include "sql/session.h"

namespace fulmar::server::postgres {

// Answers the messages of one client that has started up: simple queries, the extended protocol and COPY. It touches
// no socket and never waits for the client. One thread at a time uses it, and any may call Cancel and Terminate.
class Backend {
 public:
  // A statement pauses when this much is waiting to be sent.
  static constexpr size_t kOutputLimit = size_t{256} << 10;

  Backend(std::unique_ptr<sql::Session> session, std::filesystem::path spill_directory);

  // Whether `type` is that of a message for Handle.
  static bool IsMessageType(char type);

  void AppendReady(std::string& out);

  // An error in a statement or in a message's body is appended to `out`, and the conversation goes on.
  void Handle(char type, std::string_view body, std::string& out);

  // While this holds, the next step is Resume instead of Handle.
  bool IsPaused() const { return !copy_in_ && (running_ != nullptr || !script_.empty()); }
  void Resume(std::string& out);

  // Cancels the running statement. Between statements, it does nothing.
  void Cancel();

  // Cancels the running statement and all later ones.
  void Terminate();

 private:
  template <typename Step>
  void ReportingErrors(std::string& out, const Step& step);
  void Recover(const Error& error, std::string& out);

  void Dispatch(char type, WireReader& message, std::string& out);
  void Query(WireReader& message, std::string& out);
  void Parse(WireReader& message, std::string& out);
  void Bind(WireReader& message, std::string& out);
  void Describe(WireReader& message, std::string& out);
  void Execute(WireReader& message, std::string& out);
  void Close(WireReader& message, std::string& out);
  void Sync(std::string& out);
  void ReceiveCopy(char type, WireReader& message, std::string& out);

  void Start(Portal& portal, uint64_t row_limit, std::string& out);
  void Run(std::string& out);
  void Complete(const std::string& tag, std::string& out);
  Portal& FindPortal(std::string_view name);

  std::unique_ptr<sql::Session> session_;
  std::filesystem::path spill_directory_;

  std::map<std::string, Portal, std::less<>> portals_;
  uint64_t portals_transaction_ = 0;  // Portals end with the transaction that they were made in.
  Portal* running_ = nullptr;
  std::unique_ptr<CopyReceiver> copy_in_;

  bool in_simple_query_ = false;
  std::deque<sql::StatementPointer> script_;  // What is left of the simple query.
  std::string sql_;                           // The text that an error's position would point into.
  bool is_skipping_to_sync_ = false;

  std::atomic<bool> is_idle_ = true;
  std::atomic<bool> is_terminated_ = false;
};

}  // namespace fulmar::server::postgres
