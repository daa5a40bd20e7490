#pragma once

#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <vector>

#include "sql/catalog/partition_keys.h"
#include "table/transaction.h"

namespace fulmar::sql {

// Gives chunks of whole rows to the Write of the statement's transaction, in order and a few megabytes at a time.
// Throws for a row whose partition can't be computed. Not thread-safe.
class RowAppender {
 public:
  RowAppender(duckdb::ClientContext& context, duckdb::TableCatalogEntry& table, table::OnKey on_key);

  void Append(duckdb::DataChunk& rows);
  // Must follow the last Append.
  void Flush();

 private:
  table::Transaction& transaction_;
  catalog::TableId table_id_;
  table::OnKey on_key_;
  std::vector<PartitionKey> partition_keys_;
  duckdb::ExpressionExecutor partition_executor_;
  duckdb::DataChunk partition_values_;
  std::vector<format::Column> pending_;
};

}  // namespace fulmar::sql
