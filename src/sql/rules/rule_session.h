#pragma once

#include <functional>
#include <memory>
#include <string>

#include "catalog/table_snapshot.h"
#include "sql/session/connection.h"
#include "table/rewrite.h"

namespace fulmar::table {
class Transaction;
}

namespace fulmar::sql {

// The connection through which one table's rules are applied, in UTC and past admission control. Not thread-safe.
class RuleSession {
 public:
  using Work = std::function<void(table::Transaction&, const catalog::TableSnapshot&)>;

  RuleSession(Instance& instance, std::shared_ptr<const catalog::TableDefinition> table, const table::Pace& pace);

  const catalog::TableDefinition& Table() const { return *table_; }
  duckdb::ClientContext& Context() const { return connection_.Context(); }

  // Runs `work` in a transaction, and commits. After a conflict it tries a few more times, and then throws it. A table
  // that has been altered or dropped is a conflict too, so that no rule meets rows that were written after it ended.
  void Transact(const Work& work);

  // Runs a statement to its end, within Transact, with values for $1, $2 and so on. Returns its first column.
  std::vector<duckdb::Value> Run(const std::string& sql, const std::vector<duckdb::Value>& values = {});

 private:
  void TransactOnce(const Work& work);

  Connection connection_;
  std::shared_ptr<const catalog::TableDefinition> table_;
  const table::Pace& pace_;
};

}  // namespace fulmar::sql
