#pragma once

#include <functional>

#include "sql/session/connection.h"

namespace fulmar::table {
class Transaction;
}

// For the parts of this layer that work inside a session, but not through one statement of DuckDB's.
namespace fulmar::sql {

// Runs `work` as one statement of the session.
void RunProcedure(Session& session, std::function<void(Connection&)> work);

// The transaction of the statement that is running. The second throws if it is read-only.
table::Transaction& ReadingTransaction(Connection& connection);
table::Transaction& WritingTransaction(Connection& connection);

}  // namespace fulmar::sql
