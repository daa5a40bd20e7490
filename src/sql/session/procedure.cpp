#include "sql/session/procedure.h"

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/transaction/meta_transaction.hpp>

#include "sql/catalog/table_access.h"
#include "table/transaction.h"

namespace fulmar::sql {

void RunProcedure(Session& session, std::function<void(Connection&)> work) {
  auto statement = std::make_shared<ParsedStatement>();
  statement->action = action::Procedure{std::move(work)};
  session.Execute(statement, {});
}

table::Transaction& ReadingTransaction(Connection& connection) { return TransactionOf(connection.Context()); }

table::Transaction& WritingTransaction(Connection& connection) {
  if (connection.SessionSettings().IsReadOnly()) {
    throw duckdb::TransactionException("can't write in a read-only transaction");
  }
  connection.Context().ActiveTransaction().ModifyDatabase(DatabaseOf(connection.Context()).GetAttached(), {});
  return ReadingTransaction(connection);
}

}  // namespace fulmar::sql
