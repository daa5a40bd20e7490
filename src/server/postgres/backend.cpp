#include "server/postgres/backend.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "base/log.h"
#include "server/caught_error.h"
#include "sql/limits/allocation_guard.h"

namespace fulmar::server::postgres {
namespace {

namespace request {
constexpr char kBind = 'B';
constexpr char kClose = 'C';
constexpr char kDescribe = 'D';
constexpr char kExecute = 'E';
constexpr char kFlush = 'H';
constexpr char kParse = 'P';
constexpr char kQuery = 'Q';
constexpr char kSync = 'S';
constexpr char kCopyDone = 'c';
constexpr char kCopyData = 'd';
constexpr char kCopyFail = 'f';
}  // namespace request

constexpr size_t kKeptTextBytes = size_t{4} << 10;

// Whether a Describe or a Close is about a statement, and not a portal.
bool ReadIsStatement(WireReader& message) {
  const auto kind = message.Read<char>();
  if (kind != 'S' && kind != 'P') throw Error(sqlstate::kProtocolViolation, "invalid message subtype {:d}", kind);
  return kind == 'S';
}

bool HasKnownColumns(const sql::StatementPointer& statement) { return !statement || statement->Columns(); }

std::string_view ReadText(WireReader& message) {
  const std::string_view text = message.String();
  if (!text.empty()) sql::CheckEncoding(text);
  return text;
}

}  // namespace

Backend::Backend(std::unique_ptr<sql::Session> session, std::filesystem::path spill_directory)
    : session_(std::move(session)), spill_directory_(std::move(spill_directory)) {}

bool Backend::IsMessageType(char type) { return std::string_view("BCDEFHPQScdf").find(type) != std::string_view::npos; }

void Backend::AppendReady(std::string& out) {
  in_simple_query_ = false;
  is_skipping_to_sync_ = false;
  sql_.clear();
  if (sql_.capacity() > kKeptTextBytes) sql_.shrink_to_fit();
  if (session_->State() != sql::TransactionState::kOpen) ClosePortals();
  AppendReadyForQuery(*session_, out);
  is_idle_ = true;
}

void Backend::Handle(char type, std::string_view body, bool precedes_sync, std::string& out) {
  if (is_skipping_to_sync_ && type != request::kSync) return;
  // A client may still be sending data when its COPY fails.
  if (!copy_in_ && (type == request::kCopyData || type == request::kCopyDone || type == request::kCopyFail)) return;
  if (type == request::kFlush) return;
  if (is_idle_) {
    session_->ForgetCancel();
    is_idle_ = false;
    if (is_terminated_) session_->Cancel();
  }
  is_last_of_group_ = precedes_sync;
  WireReader message(body);
  ReportingErrors(out, [&] {
    if (copy_in_) {
      ReceiveCopy(type, message, out);
    } else {
      Dispatch(type, message, out);
    }
  });
}

void Backend::Resume(std::string& out) {
  ReportingErrors(out, [&] { is_ending_group_ ? EndGroup(out) : Run(out); });
}

template <typename Step>
Backend::Progress Backend::AtOnce(const std::function<void()>& wake, const Step& step) {
  wake_ = &wake;
  progress_ = Progress::kDone;
  step();
  wake_ = nullptr;
  return progress_;
}

Backend::Progress Backend::HandleAtOnce(char type, std::string_view body, const std::function<void()>& wake,
                                        std::string& out) {
  if (!session_->IsLight()) return Progress::kPutOff;
  return AtOnce(wake, [&] { Handle(type, body, /*precedes_sync=*/false, out); });
}

Backend::Progress Backend::ResumeAtOnce(const std::function<void()>& wake, std::string& out) {
  if (!session_->IsLight() || !script_.empty() || (running_ != nullptr && !running_->IsServed()))
    return Progress::kUnfinished;
  return AtOnce(wake, [&] { Resume(out); });
}

void Backend::Cancel() {
  if (!is_idle_) session_->Cancel();
}

void Backend::Terminate() {
  is_terminated_ = true;
  session_->Cancel();
}

template <typename Step>
void Backend::ReportingErrors(std::string& out, const Step& step) {
  try {
    step();
  } catch (const std::exception&) {
    Recover(CaughtError(), out);
  }
}

void Backend::Recover(const Error& error, std::string& out) {
  running_ = nullptr;
  script_.clear();
  is_ending_group_ = false;
  held_tag_.clear();
  session_->Fail();
  copy_in_.reset();
  ClosePortals();
  if (is_terminated_) return;  // The connection has its own last word.
  if (error.State().starts_with("XX")) Log(LogLevel::kError, "{}", error.what());
  AppendError(Severity::kError, error, out, sql_);
  if (in_simple_query_) {
    session_->EndGroup();
    AppendReady(out);
  } else {
    is_skipping_to_sync_ = true;
  }
}

void Backend::Dispatch(char type, WireReader& message, std::string& out) {
  if (std::exchange(portals_transaction_, session_->TransactionNumber()) != session_->TransactionNumber()) {
    ClosePortals();
  }
  session_->BeginGroup();
  switch (type) {
    case request::kQuery:
      return Query(message, out);
    case request::kParse:
      return Parse(message, out);
    case request::kBind:
      return Bind(message, out);
    case request::kDescribe:
      return Describe(message, out);
    case request::kExecute:
      return Execute(message, out);
    case request::kClose:
      return Close(message, out);
    case request::kSync:
      return Sync(out);
    default:
      in_simple_query_ = true;  // A function call, which no Sync follows.
      throw Error(sqlstate::kUnsupported, "function calls are not supported");
  }
}

void Backend::Query(WireReader& message, std::string& out) {
  in_simple_query_ = true;
  sql_ = message.String();
  message.ExpectEnd();
  session_->Forget("");
  unnamed_portal_.reset();
  if (IsAtOnce()) {
    std::unique_ptr<sql::Result> result = session_->TryQuery(sql_);
    if (!result) return PutOff();
    running_ = &unnamed_portal_.emplace(std::move(result), out);
    return Run(out);
  }
  const std::vector<sql::StatementPointer> statements = session_->Split(sql_);
  script_.assign(statements.begin(), statements.end());
  if (script_.empty()) {
    AppendMessage(reply::kEmptyQuery, out);
    return Sync(out);
  }
  Run(out);
}

void Backend::Parse(WireReader& message, std::string& out) {
  const std::string_view name = ReadText(message);
  sql_ = message.String();
  std::vector<Oid> oids;
  std::vector<sql::Type> types;
  for (auto count = message.Read<uint16_t>(); count > 0; --count) {
    types.push_back(TypeOf(oids.emplace_back(message.Read<Oid>())));
  }
  message.ExpectEnd();

  if (name.empty()) {
    session_->Forget(name);
  } else {
    sql::RequireRoom(sql_.size());
  }
  sql::StatementPointer statement = IsAtOnce() ? session_->TryPrepare(sql_, types) : session_->Prepare(sql_, types);
  if (IsAtOnce() && !statement) return PutOff();
  sql_.clear();
  oids.resize(statement ? statement->Parameters().size() : 0);
  for (size_t i = 0; i < oids.size(); ++i) {
    if (oids[i] == 0 || oids[i] == OidOf({})) oids[i] = OidOf(statement->Parameters()[i]);
  }
  session_->Keep(name, {std::move(statement), std::move(oids)});
  AppendMessage(reply::kParseComplete, out);
}

void Backend::Bind(WireReader& message, std::string& out) {
  const std::string_view name = ReadText(message);
  const sql::KeptStatement& source = session_->Find(ReadText(message));
  if (!name.empty()) sql::RequireRoom(message.Remaining());
  // The elements of an array take many times the room of their text.
  const sql::AllocationGuard guard(sql::Refusable::kAll);
  if (name.empty()) {
    unnamed_portal_.emplace(source, message);
  } else if (!portals_.try_emplace(std::string(name), source, message).second) {
    throw Error(sqlstate::kDuplicatePortal, "portal \"{}\" already exists", name);
  }
  AppendMessage(reply::kBindComplete, out);
}

void Backend::Describe(WireReader& message, std::string& out) {
  const bool is_statement = ReadIsStatement(message);
  const std::string_view name = ReadText(message);
  message.ExpectEnd();
  if (!is_statement && !name.empty() && !portals_.contains(name)) {
    if (IsAtOnce()) return PutOff();
    // In PostgreSQL a SQL cursor is a portal too, and psycopg describes it as one.
    const sql::StatementPointer fetch = session_->Split("FETCH FROM " + sql::QuoteIdentifier(name)).front();
    return AppendRowDescription(session_->Describe(fetch, {}), {}, out);
  }
  if (!is_statement) {
    Portal& portal = FindPortal(name);
    return IsAtOnce() && !HasKnownColumns(portal.Statement()) ? PutOff() : portal.Describe(*session_, out);
  }
  const auto [statement, oids] = session_->Find(name);
  if (IsAtOnce() && !HasKnownColumns(statement)) return PutOff();
  std::vector<sql::Column> columns;
  if (statement) {
    if (!statement->Columns() && !oids.empty()) {
      throw Error(sqlstate::kIndeterminateType, "the statement's columns can't be known without its parameters");
    }
    columns = session_->Describe(statement, {});
  }
  AppendParameterDescription(oids, out);
  AppendRowDescription(columns, {}, out);
}

void Backend::Execute(WireReader& message, std::string& out) {
  Portal& portal = FindPortal(ReadText(message));
  const auto row_limit = message.Read<int32_t>();
  message.ExpectEnd();
  if (!portal.Statement()) return AppendMessage(reply::kEmptyQuery, out);
  if (IsAtOnce() && !portal.TryServe(*session_)) return PutOff();
  is_last_of_group_ &= row_limit <= 0;
  Start(portal, std::max(row_limit, 0), out);
  Run(out);
}

void Backend::Close(WireReader& message, std::string& out) {
  const bool is_statement = ReadIsStatement(message);
  const std::string_view name = ReadText(message);
  message.ExpectEnd();
  if (is_statement) {
    session_->Forget(name);
  } else {
    ClosePortal(name);
  }
  AppendMessage(reply::kCloseComplete, out);
}

void Backend::Sync(std::string& out) {
  in_simple_query_ = true;  // So that a failed commit is followed by ReadyForQuery too.
  EndGroup(out);
}

void Backend::EndGroup(std::string& out) {
  is_ending_group_ = true;
  if (!IsAtOnce()) {
    session_->EndGroup();
  } else if (const sql::GroupEnd end = session_->TryEndGroup(*wake_); end != sql::GroupEnd::kEnded) {
    progress_ = end == sql::GroupEnd::kCommitting ? Progress::kCommitting : Progress::kUnfinished;
    return;
  }
  is_ending_group_ = false;
  if (!held_tag_.empty()) AppendCommandComplete(std::exchange(held_tag_, {}), out);
  AppendReady(out);
}

void Backend::ReceiveCopy(char type, WireReader& message, std::string& out) {
  switch (type) {
    case request::kCopyData:
      return copy_in_->Feed(message.Bytes(message.Remaining()));
    case request::kCopyDone: {
      const uint64_t row_count = copy_in_->Finish();
      for (const Error& warning : copy_in_->Warnings()) AppendError(Severity::kWarning, warning, out);
      copy_in_.reset();
      return Complete(CommandTag("COPY", row_count), out);
    }
    case request::kCopyFail:
      throw Error(sqlstate::kCancelled, "COPY from stdin failed: {}", ReadText(message));
    case request::kSync:
      return;  // Clients send one after Execute, before they know that it is a COPY.
    default:
      throw Error(sqlstate::kProtocolViolation, "unexpected message type '{}' during COPY from stdin", type);
  }
}

void Backend::Start(Portal& portal, uint64_t row_limit, std::string& out) {
  const std::optional<sql::ClientCopy>& copy = portal.Statement()->Copy();
  if (copy && copy->direction == sql::ClientCopy::Direction::kIn) {
    copy_in_ = StartCopyIn(*session_, portal.Statement(), spill_directory_);
    AppendCopyResponse(reply::kCopyIn, *copy, copy_in_->ColumnCount(), out);
  } else {
    if (is_last_of_group_ && portal.CanCommitAsItStarts()) session_->EndGroupWithNext();
    portal.Start(*session_, row_limit, out);
    running_ = &portal;
  }
}

void Backend::Run(std::string& out) {
  while (IsPaused() && !is_ending_group_ && out.size() < kOutputLimit) {
    if (running_ == nullptr) {
      Portal& portal = unnamed_portal_.emplace(std::move(script_.front()));
      script_.pop_front();
      is_last_of_group_ = script_.empty();
      Start(portal, 0, out);
      continue;
    }
    const Portal::Progress progress = running_->SendRows(kOutputLimit, out);
    if (progress == Portal::Progress::kOutputFull) return;
    const Portal& portal = *std::exchange(running_, nullptr);
    if (progress == Portal::Progress::kSuspended) return AppendMessage(reply::kPortalSuspended, out);
    Complete(portal.Tag(), out);
  }
}

void Backend::Complete(std::string tag, std::string& out) {
  for (const Error& warning : session_->TakeWarnings()) AppendError(Severity::kWarning, warning, out);
  if (!in_simple_query_ || !script_.empty()) return AppendCommandComplete(tag, out);
  held_tag_ = std::move(tag);
  EndGroup(out);
}

Portal& Backend::FindPortal(std::string_view name) {
  if (name.empty() && unnamed_portal_) return *unnamed_portal_;
  const auto found = portals_.find(name);
  if (found == portals_.end()) throw Error(sqlstate::kUndefinedPortal, "portal \"{}\" does not exist", name);
  return found->second;
}

void Backend::ClosePortal(std::string_view name) {
  if (name.empty()) unnamed_portal_.reset();
  if (const auto found = portals_.find(name); found != portals_.end()) portals_.erase(found);
}

void Backend::ClosePortals() {
  unnamed_portal_.reset();
  portals_.clear();
}

}  // namespace fulmar::server::postgres
