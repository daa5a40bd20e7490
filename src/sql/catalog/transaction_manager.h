#pragma once

#include <duckdb/transaction/transaction_manager.hpp>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "table/tables.h"

namespace fulmar::sql {

// Owns the DatabaseTransactions that DuckDB has open. Thread-safe.
class TransactionManager final : public duckdb::TransactionManager {
 public:
  TransactionManager(duckdb::AttachedDatabase& database, std::shared_ptr<table::Tables> tables);

  duckdb::Transaction& StartTransaction(duckdb::ClientContext& context) override;
  duckdb::ErrorData CommitTransaction(duckdb::ClientContext& context, duckdb::Transaction& transaction) override;
  void RollbackTransaction(duckdb::Transaction& transaction) override;
  // There is nothing to do: a commit leaves all of its data in place.
  void Checkpoint(duckdb::ClientContext& /*context*/, bool /*force*/) override {}

 private:
  std::unique_ptr<duckdb::Transaction> Take(duckdb::Transaction& transaction);

  std::shared_ptr<table::Tables> tables_;
  std::mutex mutex_;
  std::unordered_map<duckdb::Transaction*, std::unique_ptr<duckdb::Transaction>> open_;
};

}  // namespace fulmar::sql
