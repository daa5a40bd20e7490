#include "sql/session/served_statements.h"

#include "sql/served_insert/insert.h"
#include "sql/session/results.h"
#include "sql/session/traffic.h"

namespace fulmar::sql {
namespace {

// Longer text would keep more memory in each session than its lifting is worth.
constexpr size_t kMaxTextBytes = size_t{256} << 10;

// What Prepare found for a statement that is served, and so depends on nothing but the cache's key.
struct Signature final : CachedPlan {
  explicit Signature(StatementPointer prepared) : statement(std::move(prepared)) {}

  StatementPointer statement;
};

// Empty for a statement of a kind that is never served.
std::string_view TextOf(const ParsedStatement& statement) {
  if (std::holds_alternative<action::Unparsed>(statement.action)) return statement.script;
  const auto* query = std::get_if<action::Query>(&statement.action);
  if (query == nullptr || query->overwrites || statement.copy) return {};
  // Plain text is planned under the key that it will be looked up by before it is parsed.
  return statement.parameters.empty() && !statement.script.empty() ? statement.script : query->tree->query;
}

StatementPointer MakeUnparsed(std::string_view script, std::optional<std::vector<Column>> columns) {
  auto statement = std::make_shared<ParsedStatement>();
  statement->action = action::Unparsed();
  statement->script = script;
  statement->columns = std::move(columns);
  return statement;
}

}  // namespace

ServedStatements::ServedStatements(Instance& instance, Connection& connection)
    : traffic_(*instance.traffic),
      inline_budget_{.node = instance.node.get()},
      connection_(connection),
      plans_(*instance.plans, connection.Context()) {}

std::unique_ptr<Result> ServedStatements::TryQuery(std::string_view script) {
  if (!IsAvailable() || script.size() > kMaxTextBytes || !lifted_.Lift(script)) return nullptr;
  was_put_off_ = false;
  std::unique_ptr<Result> result = Run(ServedRequest::Plain(lifted_), lifted_.Key(), nullptr, Pace::kAtOnce);
  if (was_put_off_) put_off_ = MakeUnparsed(script, std::nullopt);
  return result;
}

StatementPointer ServedStatements::TakePutOff(std::string_view script) {
  const StatementPointer statement = std::exchange(put_off_, nullptr);
  return statement && static_cast<const ParsedStatement&>(*statement).script == script ? statement : nullptr;
}

StatementPointer ServedStatements::TryPrepare(std::string_view sql, std::span<const Type> parameter_types) {
  if (!IsAvailable() || sql.size() > kMaxTextBytes) return nullptr;
  const CachedPlan* found = plans_.Find(SignatureKey(sql, parameter_types), connection_.Served().Base());
  if (found == nullptr) return parameter_types.empty() ? PrepareFromPlan(sql) : nullptr;
  // Each Bind copies the pointer, so the session gets a count of its own, for which no other thread contends.
  const auto shared = std::make_shared<const StatementPointer>(static_cast<const Signature*>(found)->statement);
  return {shared, shared->get()};
}

std::unique_ptr<Result> ServedStatements::TryExecute(const StatementPointer& statement,
                                                     std::span<const Value> parameters) {
  return Run(statement, parameters, Pace::kAtOnce);
}

std::unique_ptr<Result> ServedStatements::Execute(const StatementPointer& statement,
                                                  std::span<const Value> parameters) {
  return Run(statement, parameters, Pace::kPatient);
}

void ServedStatements::NotePrepared(std::string_view sql, std::span<const Type> parameter_types,
                                    StatementPointer statement) {
  last_prepared_ = {};
  if (!IsAvailable() || statement->Parameters().empty() || sql.size() > PlanCache::kMaxKeyBytes) return;
  last_prepared_ = {std::move(statement), SignatureKey(sql, parameter_types), scope_,
                    connection_.Served().Base().DefinitionsVersion()};
}

std::optional<std::string> ServedStatements::Explain(std::string_view text) {
  IsAvailable();
  if (!connection_.MayServe() || connection_.Served().HasWritten()) return std::nullopt;
  connection_.BeginBinding();
  return ExplainServing(plans_, text);
}

bool ServedStatements::IsAvailable() {
  if (!connection_.MayServe()) return false;
  if (std::exchange(scope_, connection_.ScopeNumber()) != connection_.ScopeNumber()) plans_.Reconsider();
  return plans_.IsEnabled();
}

std::unique_ptr<Result> ServedStatements::Run(const StatementPointer& pointer, std::span<const Value> parameters,
                                              Pace pace) {
  const auto& statement = static_cast<const ParsedStatement&>(*pointer);
  const std::string_view text = TextOf(statement);
  if (text.empty() || text.size() > kMaxTextBytes || parameters.size() != statement.parameters.size() ||
      !IsAvailable()) {
    return nullptr;
  }
  if (parameters.empty()) {
    return lifted_.Lift(text) ? Run(ServedRequest::Plain(lifted_), lifted_.Key(), &statement, pace) : nullptr;
  }
  auto result = Run(ServedRequest::Prepared(statement, statement.served_key, parameters), text, &statement, pace);
  if (result && pointer == last_prepared_.statement) KeepSignature();
  return result;
}

std::unique_ptr<Result> ServedStatements::Run(ServedRequest request, std::string_view text,
                                              const ParsedStatement* statement, Pace pace) {
  if (request.key.size() > PlanCache::kMaxKeyBytes) return nullptr;
  request.now_microseconds = connection_.Served().StartTime();
  const bool is_insert = StartsWithInsert(text);
  uint64_t row_count = 0;
  const Served outcome = is_insert ? Insert(request, pace, row_count) : Select(request, pace);
  was_small_ = pace == Pace::kAtOnce && outcome == Served::kTooLarge;
  if (outcome != Served::kYes) return nullptr;
  if (is_insert) return MakeFinishedResult("INSERT", row_count);
  if (statement != nullptr && statement->columns && *statement->columns != *answer_.columns) return nullptr;
  connection_.Served().NoteRead(answer_.tables);
  return MakeFinishedResult(*answer_.columns, std::exchange(answer_.rows, {}));
}

Served ServedStatements::Select(const ServedRequest& request, Pace pace) {
  ServedTransaction& transaction = connection_.Served();
  if (transaction.HasWritten()) return Served::kNo;
  const bool is_second_try = std::exchange(was_put_off_, false) && pace == Pace::kPatient;
  const Served outcome =
      is_second_try ? Served::kTooLarge : ServeSelect(plans_, request, transaction.Base(), inline_budget_, answer_);
  if (pace == Pace::kAtOnce) {
    was_put_off_ = outcome == Served::kTooLarge;
    return outcome;
  }
  if (outcome == Served::kUnknown) {
    connection_.BeginBinding();
    LearnSelect(plans_, request);
  } else if (outcome != Served::kTooLarge) {
    return outcome;
  }
  // In a cluster they may wait for other servers or the storage, and the more wait together, the fewer calls they take.
  Gate::Ticket turn(traffic_.small_turn);
  if (inline_budget_.node == nullptr) turn.Enter(Gate::Line::kNew, [] { return false; });
  const ServedBudget budget{ServedBudget::kSmallQuery, [this] { connection_.ThrowIfInterrupted(); },
                            inline_budget_.node};
  return ServeSelect(plans_, request, transaction.Base(), budget, answer_);
}

Served ServedStatements::Insert(const ServedRequest& request, Pace pace, uint64_t& row_count) {
  if (connection_.IsReadOnly()) return Served::kNo;
  ServedTransaction& transaction = connection_.Served();
  InsertedRows rows;
  Served outcome = BuildInsert(plans_, request, transaction.Base(), pace == Pace::kPatient, rows);
  if (outcome == Served::kUnknown && pace == Pace::kPatient) {
    connection_.BeginBinding();
    LearnInsert(plans_, request, transaction.Base());
    outcome = BuildInsert(plans_, request, transaction.Base(), /*is_patient=*/true, rows);
  }
  if (outcome != Served::kYes) return outcome;
  if (pace == Pace::kAtOnce && !transaction.HasRoomFor(format::MemoryBytes(rows.columns))) return Served::kTooLarge;
  row_count = rows.columns.front().Rows();
  transaction.Write(rows.table, std::move(rows.columns));
  traffic_.served_inserts.fetch_add(1, std::memory_order_relaxed);
  return Served::kYes;
}

// Some drivers prepare even plain text. The plan for its shape shows that it is valid, and what its columns are.
StatementPointer ServedStatements::PrepareFromPlan(std::string_view sql) {
  if (!lifted_.Lift(sql) || lifted_.Key().size() > PlanCache::kMaxKeyBytes) return nullptr;
  ServedRequest request = ServedRequest::Plain(lifted_);
  request.now_microseconds = connection_.Served().StartTime();
  const bool is_insert = StartsWithInsert(lifted_.Key());
  if (is_insert ? !HasInsertPlan(plans_, request, connection_.Served().Base())
                : Select(request, Pace::kAtOnce) != Served::kYes) {
    return nullptr;
  }
  return MakeUnparsed(sql, is_insert ? std::vector<Column>() : *answer_.columns);
}

const std::string& ServedStatements::SignatureKey(std::string_view sql, std::span<const Type> parameter_types) {
  signature_key_ = '\1';
  for (const Type type : parameter_types) {
    signature_key_.append({static_cast<char>(type.id), static_cast<char>(type.is_array),
                           static_cast<char>(type.precision), static_cast<char>(type.scale)});
  }
  signature_key_ += '\xFF';
  return signature_key_.append(sql);
}

void ServedStatements::KeepSignature() {
  LastPrepared last = std::exchange(last_prepared_, {});
  const catalog::Snapshot& snapshot = connection_.Served().Base();
  if (last.scope != scope_ || last.definitions != snapshot.DefinitionsVersion()) return;
  plans_.Insert(last.key, snapshot, std::make_shared<Signature>(std::move(last.statement)));
}

}  // namespace fulmar::sql
