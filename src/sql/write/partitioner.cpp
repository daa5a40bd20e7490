#include "sql/write/partitioner.h"

#include <algorithm>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/main/connection.hpp>

#include "sql/catalog/columns.h"
#include "sql/catalog/partition_keys.h"
#include "sql/errors.h"
#include "sql/scan/vector_reader.h"
#include "sql/types.h"

namespace fulmar::sql {
namespace {

using format::Column;

// DuckDB's vectors are filled from tablets, so the columns that the keys read are made into a plain one.
VectorReader::Source AsTablet(const catalog::TableDefinition& table, const std::vector<Column>& rows,
                              const std::vector<size_t>& positions) {
  format::TabletLayout layout{.forced_encoding = format::Encoding::kPlain};
  std::vector<Column> columns;
  for (const size_t position : positions) {
    layout.fields.push_back({.id = table.columns[position].id});
    columns.push_back(rows[position]);
  }
  const SharedBytes bytes = SharedBytes::Own(format::EncodeTablet(layout, std::move(columns)).bytes);
  return {.tablet = std::make_shared<const format::TabletReader>("of partition keys", bytes)};
}

std::vector<Column> Evaluate(duckdb::ClientContext& context, const catalog::TableDefinition& table,
                             const std::vector<PartitionKey>& keys, const std::vector<Column>& rows) {
  duckdb::ExpressionExecutor executor(context);
  duckdb::vector<duckdb::LogicalType> key_types;
  std::vector<Column> levels;
  for (const PartitionKey& key : keys) {
    executor.AddExpression(*key.expression);
    levels.push_back(EmptyColumn(key_types.emplace_back(key.expression->GetReturnType())));
  }
  std::vector<size_t> positions;
  for (size_t position = 0; position < rows.size(); ++position) {
    if (std::ranges::any_of(keys, [&](const PartitionKey& key) { return key.Reads(position); }))
      positions.push_back(position);
  }
  if (positions.empty()) positions.push_back(0);
  const VectorReader::Source source = AsTablet(table, rows, positions);
  const catalog::TableSnapshot shape(table);
  duckdb::DataChunk input;
  input.Initialize(context, RestoreColumns(table).GetColumnTypes());
  duckdb::DataChunk output;
  output.Initialize(context, key_types);
  for (size_t block = 0; block < format::BlockCount(source.tablet->Rows()); ++block) {
    const size_t count = format::RowsInBlock(source.tablet->Rows(), block);
    input.Reset();
    for (size_t position = 0; position < rows.size(); ++position) {
      if (std::ranges::binary_search(positions, position)) {
        VectorReader(shape, position).ReadBlock(source, block, {.count = count}, input.data[position]);
      } else {
        input.data[position].Reference(duckdb::Value(input.data[position].GetType()), duckdb::count_t(count));
      }
    }
    input.CheckCardinality(count);
    output.Reset();
    executor.Execute(input, output);
    for (size_t level = 0; level < levels.size(); ++level) AppendVector(output.data[level], 0, count, levels[level]);
  }
  return levels;
}

}  // namespace

table::Partitioner MakePartitioner(duckdb::DatabaseInstance& database) {
  return
      [&database, cache = std::make_shared<PartitionKeyCache>()](const auto& table, const std::vector<Column>& rows) {
        if (table->partition_by.empty()) return std::vector<Column>();
        try {
          const std::vector<PartitionKey> keys = cache->Get(database, table);
          const duckdb::Connection connection(database);
          return Evaluate(*connection.context, *table, keys, rows);
        } catch (const duckdb::Exception& exception) {
          throw FromDuckDb(duckdb::ErrorData(exception));
        }
      };
}

}  // namespace fulmar::sql
