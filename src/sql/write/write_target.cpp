#include "sql/write/write_target.h"

#include <duckdb/main/client_context.hpp>

#include "sql/catalog/table_access.h"
#include "sql/errors.h"

namespace fulmar::sql {

std::string WriteTarget::Name() const {
  return (create_ != nullptr ? create_->Base().GetTableName() : table_->name).GetIdentifierName();
}

duckdb::TableCatalogEntry& WriteTarget::Open(duckdb::ClientContext& context) {
  const std::scoped_lock lock(mutex_);
  const duckdb::idx_t query = context.transaction.GetActiveQuery();
  if (create_ != nullptr && created_by_query_ != query) {
    table_ = CreateTableForQuery(context, *create_);
    // DuckDB plans no write when IF NOT EXISTS finds the name taken, so this needs a plan from before it was.
    if (!table_) ThrowForDuckDb(Error(sqlstate::kDuplicateTable, R"(table "{}" already exists)", Name()));
    created_by_query_ = query;
  }
  return *table_;
}

}  // namespace fulmar::sql
