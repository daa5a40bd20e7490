#include "sql/session.h"

#include <duckdb/function/cast/cast_function_set.hpp>
#include <duckdb/main/client_data.hpp>
#include <duckdb/main/prepared_statement_data.hpp>
#include <duckdb/parser/statement/execute_statement.hpp>
#include <duckdb/parser/statement/set_statement.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/operator/logical_set.hpp>
#include <map>

#include "sql/session/connection.h"
#include "sql/session/parse.h"
#include "sql/session/results.h"
#include "sql/session/row_writer.h"
#include "sql/session/statement_guard.h"
#include "sql/session/values.h"

namespace fulmar::sql {
namespace {

using duckdb::StatementType;

const ParsedStatement& Parsed(const StatementPointer& statement) {
  return static_cast<const ParsedStatement&>(*statement);
}

Execution StartExecution(const ParsedStatement& statement) {
  const auto* query = std::get_if<action::Query>(&statement.action);
  const bool is_users_text = query != nullptr && (!statement.copy || statement.copy->table.empty());
  return {.offset = is_users_text ? std::optional(query->offset) : std::nullopt};
}

bool IsExplain(const action::Query& query) { return query.tree->type == StatementType::EXPLAIN_STATEMENT; }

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
      : instance_(instance), connection_(instance, options), context_(connection_.Context()) {
    Execution execution;
    connection_.Attempt(execution, [&] {
      connection_.BeginStatement();
      for (const Setting& setting : options.settings) Assign({setting.name, setting.value});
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
    return connection_.Attempt(execution, [&]() -> StatementPointer {
      std::vector<ParsedStatement> statements = ParseScript(context_, std::string(sql));
      if (statements.empty()) return nullptr;
      if (statements.size() > 1) {
        throw Error(sqlstate::kSyntaxError, "cannot insert multiple commands into a prepared statement");
      }
      execution = StartExecution(statements.front());
      FillSignature(statements.front(), parameter_types);
      return std::make_shared<ParsedStatement>(std::move(statements.front()));
    });
  }

  std::vector<Column> Describe(const StatementPointer& pointer, std::span<const Value> parameters) override {
    const ParsedStatement& statement = Parsed(pointer);
    if (statement.columns) return *statement.columns;
    const auto* query = std::get_if<action::Query>(&statement.action);
    if (query == nullptr) return FixedColumns(statement);
    if (IsExplain(*query)) return {PlanColumn()};
    // Only running a PIVOT shows its columns. Like the pragmas that return rows, it changes nothing.
    if (IsExpanded(*query->tree) && statement.command == "SELECT") return Execute(pointer, parameters)->Columns();
    if (query->tree->type == StatementType::MULTI_STATEMENT) return {};

    Execution execution = StartExecution(statement);
    return connection_.Attempt(execution, [&] {
      BeginQuery(*query);
      std::vector<Column> columns = BindNow(statement, *query->tree, parameters);
      connection_.EndStatement();
      return columns;
    });
  }

  std::unique_ptr<Result> Execute(const StatementPointer& pointer, std::span<const Value> parameters) override {
    const ParsedStatement& statement = Parsed(pointer);
    Execution execution = StartExecution(statement);
    return connection_.Attempt(execution, [&] {
      if (const auto* query = std::get_if<action::Query>(&statement.action)) {
        return RunQuery(statement, *query, parameters, execution);
      }
      return RunCommand(statement);
    });
  }

  std::unique_ptr<RowWriter> CopyIn(const StatementPointer& pointer) override {
    const ParsedStatement& statement = Parsed(pointer);
    Execution execution;
    return connection_.Attempt(execution, [&] {
      connection_.BeginStatement();
      return MakeRowWriter(connection_, std::get<action::CopyIn>(statement.action), statement.copy.value());
    });
  }

  void Keep(std::string_view name, KeptStatement statement) override {
    if (!kept_.try_emplace(std::string(name), std::move(statement)).second) {
      Fail();
      throw Error(sqlstate::kDuplicateStatement, "prepared statement \"{}\" already exists", name);
    }
  }

  const KeptStatement& Find(std::string_view name) override {
    if (const auto found = kept_.find(name); found != kept_.end()) return found->second;
    Fail();
    throw NoSuchStatement(name);
  }

  void Forget(std::string_view name) override {
    if (const auto found = kept_.find(name); found != kept_.end()) kept_.erase(found);
  }

  void BeginGroup() override { connection_.BeginGroup(); }
  void EndGroup() override { connection_.EndGroup(); }
  void EndGroupWithNext() override {}
  bool IsLight() const override { return !connection_.HasTransaction(); }
  std::unique_ptr<Result> TryQuery(std::string_view /*script*/) override { return nullptr; }
  bool TakeWasSmall() override { return false; }
  StatementPointer TryPrepare(std::string_view /*sql*/, std::span<const Type> /*types*/) override { return nullptr; }
  std::unique_ptr<Result> TryExecute(const StatementPointer& /*statement*/,
                                     std::span<const Value> /*parameters*/) override {
    return nullptr;
  }
  GroupEnd TryEndGroup(const std::function<void()>& /*wake*/) override { return GroupEnd::kNeedsWorker; }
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
  static Error NoSuchStatement(std::string_view name) {
    return {sqlstate::kUndefinedStatement, "prepared statement \"{}\" does not exist", name};
  }

  void BeginQuery(const action::Query& query) {
    connection_.BeginStatement();
    CheckStatement(*query.tree, instance_.is_restricted);
  }

  void FillSignature(ParsedStatement& statement, std::span<const Type> parameter_types) {
    if (!std::holds_alternative<action::End>(statement.action)) connection_.ThrowIfFailed();
    if (const auto* query = std::get_if<action::Query>(&statement.action)) {
      BeginQuery(*query);
      InferSignature(context_, parameter_types, statement);
      if (statement.copy) statement.columns.emplace();
      if (IsExplain(*query)) statement.columns = {PlanColumn()};
      connection_.EndStatement();
    } else {
      statement.parameters.assign(parameter_types.begin(), parameter_types.end());
      statement.columns = FixedColumns(statement);
    }
  }

  std::vector<Column> FixedColumns(const ParsedStatement& statement) {
    const auto* show = std::get_if<action::Show>(&statement.action);
    if (show == nullptr) return {};
    return {{connection_.SessionSettings().Show(show->name).name, {.id = TypeId::kText}}};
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
    BeginQuery(query);
    if (query.tree->type == StatementType::SET_STATEMENT && TryAssign(query.tree->Cast<duckdb::SetStatement>())) {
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
      return MakeFinishedResult(std::move(command), PlanColumn(), PlanRows(*result));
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

  // Takes a SET that only DuckDB could parse, such as one with an expression, or USE. Variables are left to DuckDB.
  bool TryAssign(const duckdb::SetStatement& set) {
    if (set.scope == duckdb::SetScope::VARIABLE) return false;
    action::Assignment assignment{.name = set.name.GetIdentifierName()};
    if (set.set_type == duckdb::SetType::SET) {
      const auto copy = set.Copy();
      const duckdb::BoundStatement bound = duckdb::Binder::CreateBinder(context_)->Bind(*copy);
      assignment.value = bound.plan->Cast<duckdb::LogicalSet>().value.ToString();
    }
    Assign(assignment);
    return true;
  }

  void Assign(const action::Assignment& assignment) { connection_.SessionSettings().Assign(assignment); }

  std::unique_ptr<Result> RunCommand(const ParsedStatement& statement) {
    if (const auto* end = std::get_if<action::End>(&statement.action)) {
      return MakeFinishedResult(connection_.End(end->commit) ? "COMMIT" : "ROLLBACK");
    }
    if (const auto* discard = std::get_if<action::Discard>(&statement.action)) {
      Discard(statement.command, discard->all);
      return MakeFinishedResult(statement.command);
    }
    connection_.BeginStatement();
    std::unique_ptr<Result> result = MakeFinishedResult(statement.command);
    if (const auto* begin = std::get_if<action::Begin>(&statement.action)) {
      for (const action::Assignment& mode : begin->modes) Assign(mode);
      connection_.Begin();
    } else if (const auto* set = std::get_if<action::Set>(&statement.action)) {
      for (const action::Assignment& assignment : set->assignments) Assign(assignment);
    } else if (const auto* show = std::get_if<action::Show>(&statement.action)) {
      result = MakeFinishedResult(statement.command, FixedColumns(statement).front(),
                                  {Value(connection_.SessionSettings().Show(show->name).value)});
    } else if (const auto* deallocate = std::get_if<action::Deallocate>(&statement.action)) {
      Deallocate(deallocate->name);
    } else if (const auto* procedure = std::get_if<action::Procedure>(&statement.action)) {
      procedure->run(connection_);
    } else if (std::holds_alternative<action::ResetAll>(statement.action)) {
      connection_.SessionSettings().ResetAll();
    } else if (std::holds_alternative<action::CopyIn>(statement.action)) {
      throw Error(sqlstate::kUnsupported, "COPY FROM STDIN can't be run here");
    }
    connection_.EndStatement();
    return result;
  }

  // A name may be that of a statement from the protocol, or of one from PREPARE.
  void Deallocate(const std::optional<std::string>& name) {
    auto& prepared = context_.client_data->prepared_statements;
    if (!name) {
      kept_.clear();
      prepared.clear();
    } else if (kept_.erase(*name) == 0 && prepared.erase(duckdb::Identifier(*name)) == 0) {
      throw NoSuchStatement(*name);
    }
  }

  void Discard(const std::string& command, bool all) {
    connection_.ThrowIfFailed();
    if (connection_.HasTransaction()) {
      throw Error(sqlstate::kActiveTransaction, "{} cannot run inside a transaction block", command);
    }
    connection_.DiscardTemporaryObjects();
    if (!all) return;
    Deallocate(std::nullopt);
    context_.config.user_variables.clear();
    connection_.SessionSettings().ResetAll();
    connection_.SessionSettings().EndTransaction(/*committed=*/true);
  }

  Instance& instance_;
  Connection connection_;
  duckdb::ClientContext& context_;
  std::map<std::string, KeptStatement, std::less<>> kept_;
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
