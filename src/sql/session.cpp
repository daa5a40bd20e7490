#include "sql/session.h"

#include <duckdb/function/cast/cast_function_set.hpp>
#include <duckdb/main/client_data.hpp>
#include <duckdb/main/prepared_statement_data.hpp>
#include <duckdb/parser/statement/execute_statement.hpp>
#include <duckdb/parser/statement/explain_statement.hpp>

#include "sql/session/commands.h"
#include "sql/session/connection.h"
#include "sql/session/parse.h"
#include "sql/session/results.h"
#include "sql/session/row_writer.h"
#include "sql/session/served_statements.h"
#include "sql/session/statement_guard.h"
#include "sql/session/traffic.h"
#include "sql/session/values.h"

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

bool IsExplain(const action::Query& query) { return query.tree->type == StatementType::EXPLAIN_STATEMENT; }

// The text of the SELECT in an EXPLAIN with no options but ANALYZE.
std::optional<std::string_view> ExplainedSelect(const action::Query& query) {
  if (!IsExplain(query) || !query.tree->named_param_map.empty() ||
      query.tree->Cast<duckdb::ExplainStatement>().stmt->type != StatementType::SELECT_STATEMENT) {
    return std::nullopt;
  }
  const std::vector<Token> tokens = Tokenize(query.tree->query);
  TokenCursor cursor(tokens);
  if ((!cursor.Take("EXPLAIN ANALYZE") && !cursor.Take("EXPLAIN")) || cursor.Take("(")) return std::nullopt;
  return std::string_view(query.tree->query).substr(cursor.Skip().offset);
}

// Whether values of `actual` can be sent as `promised` with nothing lost.
bool CanBeSentAs(duckdb::ClientContext& context, const duckdb::LogicalType& actual, Type promised) {
  const Type type = ClientType(actual);
  if (type.id == promised.id && type.is_array == promised.is_array) return true;
  if (actual.id() == duckdb::LogicalTypeId::SQLNULL) return true;
  if (promised.id == TypeId::kNumeric && !promised.is_array) return actual.IsNumeric();
  return duckdb::CastFunctionSet::ImplicitCastCost(context, actual, SqlType(promised)) >= 0;
}

// A client decodes a prepared statement's rows by the columns that it was told of. The types that DuckDB finds can
// differ from those a little with the parameters' values, and in any way once a table has been altered.
std::vector<Column> ResultColumns(duckdb::ClientContext& context, const ParsedStatement& statement,
                                  const duckdb::QueryResult& query) {
  std::vector<Column> actual = ClientColumns(query.GetNames(), query.GetTypes());
  if (!statement.columns || statement.copy) return actual;
  const std::vector<Column>& promised = *statement.columns;
  bool conforms = actual.size() == promised.size();
  for (size_t i = 0; conforms && i < actual.size(); ++i) {
    conforms = actual[i].name == promised[i].name && CanBeSentAs(context, query.GetTypes()[i], promised[i].type);
  }
  if (!conforms) throw Error(sqlstate::kUnsupported, "cached plan must not change result type");
  return promised;
}

class DuckDbSession final : public Session {
 public:
  DuckDbSession(Instance& instance, const SessionOptions& options)
      : instance_(instance),
        is_service_(options.is_service),
        connection_(instance, options),
        context_(connection_.Context()),
        commands_(connection_),
        served_(instance, connection_) {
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
    const auto* query = std::get_if<action::Query>(&statement.action);
    if (query == nullptr) return commands_.Columns(statement);
    if (IsExplain(*query)) return {PlanColumn()};
    // Only running a PIVOT shows its columns. Like the pragmas that return rows, it changes nothing.
    if (IsExpanded(*query->tree) && statement.command == "SELECT") return Execute(pointer, parameters)->Columns();
    if (query->tree->type == StatementType::MULTI_STATEMENT) return {};

    Execution execution = StartExecution(statement);
    return connection_.Attempt(execution, [&] {
      BeginBinding(*query);
      std::vector<Column> columns = BindNow(statement, *query->tree, parameters);
      connection_.EndBinding();
      return columns;
    });
  }

  std::unique_ptr<Result> Execute(const StatementPointer& statement, std::span<const Value> parameters) override {
    const bool is_alone = connection_.IsNextAlone();
    const RetryTurn turn(connection_);
    Execution execution = StartExecution(Parsed(statement));
    for (unsigned attempt = 1;; ++attempt) {
      try {
        return connection_.Attempt(execution, [&] { return Run(statement, parameters, execution); });
      } catch (const Error& error) {
        const bool has_had_enough = attempt == kMostAttempts || (attempt > 1 && execution.elapsed > kLongestRetrying);
        if (!is_alone || error.State() != sqlstate::kConflict || has_had_enough) throw;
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
    return connection_.Attempt(execution, [&] {
      connection_.BeginStatement();
      return MakeRowWriter(connection_, std::get<action::CopyIn>(statement.action), statement.copy.value());
    });
  }

  void Keep(std::string_view name, KeptStatement statement) override { commands_.Keep(name, std::move(statement)); }
  const KeptStatement& Find(std::string_view name) override { return commands_.Find(name); }
  void Forget(std::string_view name) override { commands_.Forget(name); }

  void BeginGroup() override { connection_.BeginGroup(); }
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

  std::unique_ptr<Result> Run(const StatementPointer& pointer, std::span<const Value> parameters,
                              Execution& execution) {
    const ParsedStatement& statement = Parsed(pointer);
    const auto* query = std::get_if<action::Query>(&statement.action);
    if (!IsQuery(statement)) return commands_.Run(statement);
    connection_.BeginServed();
    if (std::unique_ptr<Result> result = served_.Execute(pointer, parameters)) {
      connection_.CountStatement();
      connection_.EndStatement();
      return result;
    }
    if (query != nullptr) return RunQuery(statement, *query, parameters, execution);
    ParsedStatement parsed = std::move(ParseScript(context_, statement.script).front());
    parsed.columns = statement.columns;
    execution.offset = StartExecution(parsed).offset;
    return RunQuery(parsed, std::get<action::Query>(parsed.action), parameters, execution);
  }

  void BeginBinding(const action::Query& query) {
    connection_.BeginBinding();
    CheckStatement(*query.tree, instance_.is_restricted);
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
    if (const auto* query = std::get_if<action::Query>(&statement.action)) {
      BeginBinding(*query);
      InferSignature(context_, parameter_types, statement);
      if (statement.copy) statement.columns.emplace();
      if (IsExplain(*query)) statement.columns = {PlanColumn()};
      if (!statement.parameters.empty()) statement.served_key = PreparedKey(statement);
    } else {
      statement.parameters.assign(parameter_types.begin(), parameter_types.end());
      statement.columns = commands_.Columns(statement);
    }
  }

  std::vector<Column> BindNow(const ParsedStatement& statement, const duckdb::SQLStatement& tree,
                              std::span<const Value> parameters) {
    if (tree.type != StatementType::PRAGMA_STATEMENT) {
      const BoundColumns bound = BindColumns(context_, tree, MakeArguments(context_, statement, parameters));
      return ClientColumns(bound.names, bound.types);
    }
    const duckdb::StatementSignature signature = context_.BindStatement(tree.Copy());
    const bool has_rows =
        !signature.metadata_deferred && signature.properties.return_type == duckdb::StatementReturnType::QUERY_RESULT;
    return has_rows ? ClientColumns(signature.names, signature.types) : std::vector<Column>();
  }

  std::unique_ptr<Result> RunQuery(const ParsedStatement& statement, const action::Query& query,
                                   std::span<const Value> parameters, const Execution& execution) {
    BeginBinding(query);
    const std::optional<std::string_view> explained = ExplainedSelect(query);
    const std::optional<std::string> serving = explained ? served_.Explain(*explained) : std::nullopt;
    connection_.BeginStatement();
    if (!is_service_) ++instance_.traffic->general;
    if (query.tree->type == StatementType::SET_STATEMENT &&
        commands_.TryAssign(query.tree->Cast<duckdb::SetStatement>())) {
      connection_.EndStatement();
      return MakeFinishedResult(statement.command);
    }
    std::string command = CommandOf(statement, *query.tree);
    auto result = connection_.Submit(query.tree->Copy(), MakeArguments(context_, statement, parameters));
    const auto returns_rows = [&] {
      return result->GetStatementProperties().return_type == duckdb::StatementReturnType::QUERY_RESULT;
    };
    if (!result->MetadataAvailable() || !returns_rows() || IsExplain(query)) {
      result->Complete();
      ThrowIfError(*result);
    }
    if (IsExplain(query)) {
      connection_.EndStatement();
      List lines = PlanRows(*result);
      if (serving) lines.emplace_back(*serving);
      return MakeFinishedResult(std::move(command), PlanColumn(), std::move(lines));
    }
    if (returns_rows()) {
      std::vector<Column> columns = ResultColumns(context_, statement, *result);
      if (statement.copy) statement.copy->force_quote.CheckAgainst(columns);
      return MakeRowsResult(connection_, execution, std::move(result), std::move(command), std::move(columns));
    }
    if (statement.copy) throw Error(sqlstate::kUnsupported, "COPY query must have a RETURNING clause");
    const std::optional<uint64_t> row_count = ChangedRows(*result);
    connection_.EndStatement();
    // PostgreSQL's tag for CREATE TABLE AS is that of its query.
    return MakeFinishedResult(row_count && command == "CREATE TABLE" ? "SELECT" : std::move(command), row_count);
  }

  // EXECUTE goes by the name of the statement that it runs.
  std::string CommandOf(const ParsedStatement& statement, const duckdb::SQLStatement& tree) const {
    if (tree.type != StatementType::EXECUTE_STATEMENT) return statement.command;
    const auto& prepared = context_.client_data->prepared_statements;
    const auto found = prepared.find(tree.Cast<duckdb::ExecuteStatement>().name);
    const std::string name = found == prepared.end() ? "" : DataCommandName(*found->second->unbound_statement);
    return name.empty() ? statement.command : name;
  }

  Instance& instance_;
  const bool is_service_;
  Connection connection_;
  duckdb::ClientContext& context_;
  Commands commands_;
  ServedStatements served_;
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
