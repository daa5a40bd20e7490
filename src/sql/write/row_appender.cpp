#include "sql/write/row_appender.h"

#include <utility>

#include "sql/catalog/table_access.h"
#include "sql/types.h"

namespace fulmar::sql {
namespace {

constexpr size_t kPendingBytes = size_t{2} << 20;

}  // namespace

RowAppender::RowAppender(duckdb::ClientContext& context, duckdb::TableCatalogEntry& table, table::OnKey on_key)
    : transaction_(TransactionOf(context, table.ParentCatalog())),
      table_id_(DefinitionOf(table).id),
      on_key_(on_key),
      partition_executor_(context) {
  if (DefinitionOf(table).partition_by.empty()) return;
  partition_keys_ = BindPartitionKeys(context, table);
  duckdb::vector<duckdb::LogicalType> level_types;
  for (const PartitionKey& key : partition_keys_) {
    partition_executor_.AddExpression(*key.expression);
    level_types.push_back(key.expression->GetReturnType());
  }
  partition_values_.Initialize(context, level_types);
}

void RowAppender::Append(duckdb::DataChunk& rows) {
  if (rows.size() == 0) return;
  if (!partition_keys_.empty()) {
    partition_values_.Reset();
    partition_executor_.Execute(rows, partition_values_);
  }
  if (pending_.empty()) {
    for (const duckdb::Vector& column : rows.data) pending_.push_back(EmptyColumn(column.GetType()));
  }
  for (size_t position = 0; position < pending_.size(); ++position) {
    AppendVector(rows.data[position], 0, rows.size(), pending_[position]);
  }
  if (format::MemoryBytes(pending_) >= kPendingBytes) Flush();
}

void RowAppender::Flush() {
  if (!pending_.empty()) transaction_.Write(table_id_, std::exchange(pending_, {}), on_key_);
}

}  // namespace fulmar::sql
