#include "sql/rules/rule_session.h"

#include "sql/session/parse.h"
#include "sql/session/procedure.h"
#include "table/transaction.h"

namespace fulmar::sql {
namespace {

constexpr int kTries = 4;

}  // namespace

RuleSession::RuleSession(Instance& instance, std::shared_ptr<const catalog::TableDefinition> table,
                         const table::Pace& pace)
    : connection_(instance, {.is_service = true}), table_(std::move(table)), pace_(pace) {
  Execution execution;
  connection_.Attempt(execution, [&] {
    connection_.BeginStatement();
    connection_.SessionSettings().Assign({"TimeZone", "UTC"});
    connection_.EndStatement();
  });
}

void RuleSession::Transact(const Work& work) {
  for (int tries = 1;; ++tries) {
    try {
      return TransactOnce(work);
    } catch (const Error& error) {
      if (error.State() != sqlstate::kConflict || tries == kTries) throw;
    }
  }
}

void RuleSession::TransactOnce(const Work& work) {
  pace_();
  Execution execution;
  connection_.Attempt(execution, [&] {
    connection_.BeginStatement();
    table::Transaction& transaction = WritingTransaction(connection_);
    const auto table = transaction.Current()->FindTable(table_->id);
    if (!table || table->SharedDefinition() != table_) {
      throw Error(sqlstate::kConflict, "table \"{}\" was altered while its rules were applied", table_->name);
    }
    work(transaction, *table);
    connection_.EndStatement();
  });
}

std::vector<duckdb::Value> RuleSession::Run(const std::string& sql, const std::vector<duckdb::Value>& values) {
  Arguments arguments;
  for (const duckdb::Value& value : values) {
    arguments.emplace(duckdb::Identifier(std::to_string(arguments.size() + 1)),
                      duckdb::BoundParameterData(value, value.type()));
  }
  const auto result = connection_.Submit(ParseQuery(Context(), sql, 0).tree->Copy(), std::move(arguments));
  result->Materialize();
  using State = duckdb::QueryResultState;
  for (State state = State::NOT_READY; !duckdb::IsTerminal(state); state = result->ExecuteTask()) {
    pace_();
    if (state == State::BLOCKED || state == State::NO_TASKS_AVAILABLE) result->WaitForTask();
  }
  ThrowIfError(*result);
  std::vector<duckdb::Value> column;
  while (const auto chunk = result->Fetch()) {
    for (size_t row = 0; row < chunk->size(); ++row) column.push_back(chunk->GetValue(0, row));
  }
  return column;
}

}  // namespace fulmar::sql
