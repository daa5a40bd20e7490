#include "sql/session.h"

#include "base/priority.h"
#include "sql/queries/logged_statement.h"
#include "sql/session/commands.h"
#include "sql/session/connection.h"
#include "sql/session/cursors.h"
#include "sql/session/parse.h"
#include "sql/session/queries.h"
#include "sql/session/results.h"
#include "sql/session/row_writer.h"
#include "sql/session/served_statements.h"
#include "sql/session/traffic.h"

namespace fulmar::sql {
namespace {

using duckdb::StatementType;

// For a statement that keeps losing conflicts.
constexpr unsigned kMostAttempts = 100;
constexpr std::chrono::seconds kLongestRetrying{10};
constexpr std::chrono::seconds kLongestBriefAttempt{1};

// A served INSERT that is all of its transaction, kept in case its commit loses a conflict.
struct LoneInsert {
  std::optional<uint64_t> transaction;
  StatementPointer statement;  // Null for plain text.
  std::string text;
  List parameters;
};

const ParsedStatement& Parsed(const StatementPointer& statement) {
  return static_cast<const ParsedStatement&>(*statement);
}

Execution StartExecution(const ParsedStatement& statement) {
  const auto* query = std::get_if<action::Query>(&statement.action);
  const bool is_users_text = query != nullptr && (!statement.copy || statement.copy->table.empty());
  return {.offset = is_users_text ? std::optional(query->offset) : std::nullopt};
}

bool IsQuery(const ParsedStatement& statement) {
  return std::holds_alternative<action::Query>(statement.action) ||
         std::holds_alternative<action::Unparsed>(statement.action);
}

class DuckDbSession final : public Session {
 public:
  DuckDbSession(Instance& instance, const SessionOptions& options)
      : instance_(instance),
        options_(options),
        connection_(instance, options),
        context_(connection_.Context()),
        commands_(connection_),
        served_(instance, connection_),
        queries_(instance, connection_, commands_, served_, options.is_service),
        cursors_(*this, connection_) {
    Execution execution;
    connection_.Attempt(execution, [&] {
      connection_.BeginStatement();
      for (const Setting& setting : options.settings) {
        connection_.SessionSettings().Assign({setting.name, setting.value});
      }
      connection_.EndStatement();
    });
    connection_.SessionSettings().KeepAsDefaults();
  }

  std::vector<StatementPointer> Split(std::string_view script) override {
    if (StatementPointer statement = served_.TakePutOff(script)) return {std::move(statement)};
    Execution execution{.offset = 0};
    return connection_.Attempt(execution, [&] {
      std::vector<StatementPointer> statements;
      for (ParsedStatement& statement : ParseScript(context_, std::string(script))) {
        statements.push_back(std::make_shared<ParsedStatement>(std::move(statement)));
      }
      return statements;
    });
  }

  StatementPointer Prepare(std::string_view sql, std::span<const Type> parameter_types) override {
    Execution execution{.offset = 0};
    return connection_.Attempt(execution, [&] {
      connection_.BeginServed();
      StatementPointer statement = served_.TryPrepare(sql, parameter_types);
      if (!statement) statement = ParseAndBind(sql, parameter_types, execution);
      connection_.EndBinding();
      return statement;
    });
  }

  std::vector<Column> Describe(const StatementPointer& pointer, std::span<const Value> parameters) override {
    const ParsedStatement& statement = Parsed(pointer);
    if (statement.columns) return *statement.columns;
    if (const auto* use = std::get_if<action::UseCursor>(&statement.action)) return cursors_.Columns(*use);
    const auto* query = std::get_if<action::Query>(&statement.action);
    if (query == nullptr) return commands_.Columns(statement);
    if (IsExplain(*query)) return {PlanColumn()};
    // Only running a PIVOT shows its columns. Like the pragmas that return rows, it changes nothing.
    if (IsExpanded(*query->tree) && statement.command == "SELECT") return Execute(pointer, parameters)->Columns();
    if (query->tree->type == StatementType::MULTI_STATEMENT) return {};

    Execution execution = StartExecution(statement);
    return connection_.Attempt(execution, [&] {
      std::vector<Column> columns = queries_.Columns(statement, *query, parameters);
      connection_.EndBinding();
      return columns;
    });
  }

  std::unique_ptr<Result> Execute(const StatementPointer& statement, std::span<const Value> parameters) override {
    if (std::holds_alternative<action::UseCursor>(Parsed(statement).action))
      return cursors_.Run(Parsed(statement), parameters);
    const bool is_alone = connection_.IsNextAlone();
    const RetryTurn turn(connection_);
    Execution execution = StartExecution(Parsed(statement));
    LoggedStatement logged(instance_.traffic->queries, connection_, options_);
    for (unsigned attempt = 1;; ++attempt) {
      try {
        auto result = connection_.Attempt(execution, [&] { return Run(statement, parameters, execution, logged); });
        return std::move(logged).Follow(std::move(result));
      } catch (const Error& error) {
        const bool has_had_enough = attempt == kMostAttempts || (attempt > 1 && execution.elapsed > kLongestRetrying);
        if (!is_alone || error.State() != sqlstate::kConflict || has_had_enough) {
          logged.Fail(error);
          throw;
        }
      }
      ++instance_.traffic->retries;
      if (attempt == 1 && execution.elapsed < kLongestBriefAttempt) {
        connection_.Attempt(execution, [&] { turn.Take(); });
      }
    }
  }

  std::unique_ptr<RowWriter> CopyIn(const StatementPointer& pointer) override {
    const ParsedStatement& statement = Parsed(pointer);
    Execution execution;
    std::unique_ptr<RowWriter> writer = connection_.Attempt(execution, [&] {
      connection_.BeginStatement();
      return MakeRowWriter(connection_, std::get<action::CopyIn>(statement.action), statement.copy.value());
    });
    LoggedStatement logged(instance_.traffic->queries, connection_, options_);
    logged.Begin(statement);
    return std::move(logged).Follow(std::move(writer));
  }

  void Keep(std::string_view name, KeptStatement statement) override { commands_.Keep(name, std::move(statement)); }
  const KeptStatement& Find(std::string_view name) override { return commands_.Find(name); }
  void Forget(std::string_view name) override { commands_.Forget(name); }

  void BeginGroup() override {
    cursors_.ForgetEnded();
    connection_.BeginGroup();
  }

  void EndGroupWithNext() override { connection_.EndGroupWithNext(); }

  void EndGroup() override {
    if (!std::exchange(must_redo_, false)) return connection_.EndGroup();
    const LoneInsert insert = std::exchange(lone_insert_, {});
    Execute(insert.statement ? insert.statement : Split(insert.text).front(), insert.parameters);
  }

  bool IsLight() const override { return connection_.IsLight(); }
  bool TakeWasSmall() override { return served_.TakeWasSmall(); }

  std::unique_ptr<Result> TryQuery(std::string_view script) override {
    if (const StatementPointer bracket = Commands::FindBracket(script)) {
      return connection_.AttemptAtOnce([&] { return commands_.TryRun(Parsed(bracket), /*ends_group=*/true); });
    }
    std::unique_ptr<Result> result = connection_.AttemptAtOnce([&] { return served_.TryQuery(script); });
    if (result && NoteServed(*result)) lone_insert_ = {connection_.TransactionNumber(), nullptr, std::string(script)};
    return result;
  }

  StatementPointer TryPrepare(std::string_view sql, std::span<const Type> parameter_types) override {
    return connection_.AttemptAtOnce([&] {
      StatementPointer statement =
          parameter_types.empty() && connection_.MayServe() ? Commands::FindBracket(sql) : nullptr;
      if (!statement) statement = served_.TryPrepare(sql, parameter_types);
      connection_.EndBinding();
      return statement;
    });
  }

  std::unique_ptr<Result> TryExecute(const StatementPointer& statement, std::span<const Value> parameters) override {
    if (!IsQuery(Parsed(statement))) {
      return connection_.AttemptAtOnce([&] { return commands_.TryRun(Parsed(statement), /*ends_group=*/false); });
    }
    std::unique_ptr<Result> result =
        connection_.AttemptAtOnce([&] { return served_.TryExecute(statement, parameters); });
    if (result && NoteServed(*result)) {
      lone_insert_ = {connection_.TransactionNumber(), statement, {}, List(parameters.begin(), parameters.end())};
    }
    return result;
  }

  GroupEnd TryEndGroup(const std::function<void()>& wake) override {
    if (must_redo_) return GroupEnd::kNeedsWorker;
    const bool can_redo =
        lone_insert_.transaction == connection_.TransactionNumber() && connection_.StatementCount() == 1;
    try {
      const GroupEnd end = connection_.TryEndGroup(wake);
      if (end == GroupEnd::kEnded && can_redo) lone_insert_ = {};
      return end;
    } catch (const Error& error) {
      if (!can_redo || error.State() != sqlstate::kConflict) throw;
      ++instance_.traffic->retries;
      must_redo_ = true;
      return GroupEnd::kNeedsWorker;
    }
  }

  void Fail() override { connection_.Fail(); }
  TransactionState State() const override { return connection_.State(); }
  uint64_t TransactionNumber() const override { return connection_.TransactionNumber(); }
  std::vector<Setting> TakeChangedSettings() override { return connection_.SessionSettings().TakeChanged(); }
  std::vector<Error> TakeWarnings() override { return connection_.TakeWarnings(); }
  void Cancel() override { connection_.Cancel(); }
  void ForgetCancel() override { connection_.ForgetCancel(); }

  std::optional<double> Progress() const override {
    const double percentage = context_.GetQueryProgress().GetPercentage();
    return percentage < 0 ? std::nullopt : std::optional(std::min(percentage / 100, 1.0));
  }

 private:
  // Returns whether the statement is a LoneInsert.
  bool NoteServed(const Result& result) {
    connection_.CountStatement();
    return result.Columns().empty() && connection_.StatementCount() == 1 && State() == TransactionState::kIdle;
  }

  std::unique_ptr<Result> Run(const StatementPointer& pointer, std::span<const Value> parameters, Execution& execution,
                              LoggedStatement& logged) {
    const ParsedStatement& statement = Parsed(pointer);
    const auto* query = std::get_if<action::Query>(&statement.action);
    if (!IsQuery(statement)) {
      logged.Begin(statement);
      return commands_.Run(statement);
    }
    connection_.BeginServed();
    if (std::unique_ptr<Result> result = served_.Execute(pointer, parameters)) {
      connection_.CountStatement();
      connection_.EndStatement();
      return result;
    }
    NoteLargeWork();
    if (query != nullptr) {
      logged.Begin(statement);
      return queries_.Run(statement, *query, parameters, execution);
    }
    ParsedStatement parsed = std::move(ParseScript(context_, statement.script).front());
    parsed.columns = statement.columns;
    execution.offset = StartExecution(parsed).offset;
    logged.Begin(parsed);
    return queries_.Run(parsed, std::get<action::Query>(parsed.action), parameters, execution);
  }

  StatementPointer ParseAndBind(std::string_view sql, std::span<const Type> parameter_types, Execution& execution) {
    std::vector<ParsedStatement> statements = ParseScript(context_, std::string(sql));
    if (statements.empty()) return nullptr;
    if (statements.size() > 1) {
      throw Error(sqlstate::kSyntaxError, "cannot insert multiple commands into a prepared statement");
    }
    execution = StartExecution(statements.front());
    FillSignature(statements.front(), parameter_types);
    StatementPointer statement = std::make_shared<ParsedStatement>(std::move(statements.front()));
    served_.NotePrepared(sql, parameter_types, statement);
    return statement;
  }

  void FillSignature(ParsedStatement& statement, std::span<const Type> parameter_types) {
    if (!std::holds_alternative<action::End>(statement.action)) connection_.ThrowIfFailed();
    if (std::holds_alternative<action::Query>(statement.action))
      return queries_.FillSignature(statement, parameter_types);
    statement.parameters.assign(parameter_types.begin(), parameter_types.end());
    auto* use = std::get_if<action::UseCursor>(&statement.action);
    // A FETCH has the columns of whichever cursor then has its name.
    if (use == nullptr || use->verb != action::UseCursor::Verb::kFetch)
      statement.columns = commands_.Columns(statement);
    if (use == nullptr || !use->query) return;
    const auto query = std::make_shared<ParsedStatement>(*use->query);
    queries_.FillSignature(*query, parameter_types);
    statement.parameters = query->parameters;
    use->query = query;
  }

  Instance& instance_;
  const SessionOptions options_;
  Connection connection_;
  duckdb::ClientContext& context_;
  Commands commands_;
  ServedStatements served_;
  Queries queries_;
  Cursors cursors_;
  LoneInsert lone_insert_;
  bool must_redo_ = false;
};

}  // namespace

Batch Session::Query(std::string_view sql, std::span<const Value> parameters) {
  const std::vector<StatementPointer> statements = Split(sql);
  if (statements.size() != 1) throw Error(sqlstate::kSyntaxError, "expected one statement, not {}", statements.size());
  const std::unique_ptr<Result> result = Execute(statements.front(), parameters);
  Batch all{.width = result->Columns().size()};
  for (Batch batch; result->Next(batch);) std::ranges::move(batch.values, std::back_inserter(all.values));
  return all;
}

std::unique_ptr<Session> MakeSession(Instance& instance, const SessionOptions& options) {
  return std::make_unique<DuckDbSession>(instance, options);
}

}  // namespace fulmar::sql
