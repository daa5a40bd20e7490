#include "sql/rules/drop_rows.h"

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "sql/scan/vector_reader.h"

namespace fulmar::sql {
namespace {

using format::BlockArray;
using format::kBlockRows;

format::RowMask RowsLeft(const catalog::TableSnapshot& table, catalog::TabletPosition tablet, size_t block,
                         const catalog::RowSet& doomed = {}) {
  format::RowMask rows = format::RowMask::First(format::RowsInBlock(table.TabletRows(tablet), block));
  for (const catalog::RowSet* gone : {&table.Dead(tablet), &doomed}) {
    if (const format::RowMask* mask = gone->Block(block)) rows -= *mask;
  }
  return rows;
}

}  // namespace

catalog::RowSet FindExpired(const catalog::TableSnapshot& table, catalog::TabletPosition tablet, size_t time_column,
                            int64_t cutoff) {
  catalog::RowSet::Builder expired;
  const catalog::ColumnDefinition& column = table.Definition().columns[time_column];
  const auto reader = table.Open(tablet);
  const format::ColumnReader& times = reader->Column(column.id, column.backfill);
  BlockArray<uint16_t> storage;
  BlockArray<int64_t> keys;
  for (size_t block = 0; block < format::BlockCount(times.Rows()); ++block) {
    if (times.Zone(block).low >= cutoff) continue;
    format::RowMask mask = RowsLeft(table, tablet, block);
    times.KeepValid(block, mask);
    if (!mask.Any()) continue;
    const format::Selection rows = format::Select(mask, storage);
    times.Values().Gather(block, rows, keys.data());
    for (size_t i = 0; i < rows.count; ++i) {
      if (keys[i] < cutoff) expired.Add(block * kBlockRows + rows[i]);
    }
  }
  return std::move(expired).Build();
}

catalog::RowSet FindFilteredOut(duckdb::ClientContext& context, const catalog::TableSnapshot& table,
                                catalog::TabletPosition tablet, const TableRules& rules, const catalog::RowSet& doomed,
                                const table::Pace& pace) {
  // The chunk has only the columns that the filter reads, once for each time that it does.
  duckdb::unique_ptr<duckdb::Expression> filter = rules.filter->Copy();
  std::vector<VectorReader> readers;
  duckdb::vector<duckdb::LogicalType> types;
  duckdb::ExpressionIterator::VisitExpressionMutable<duckdb::BoundReferenceExpression>(
      filter, [&](duckdb::BoundReferenceExpression& column, duckdb::unique_ptr<duckdb::Expression>& slot) {
        readers.emplace_back(table, column.Index());
        types.push_back(column.GetReturnType());
        slot = duckdb::make_uniq<duckdb::BoundReferenceExpression>(types.back(), types.size() - 1);
      });
  duckdb::ExpressionExecutor executor(context, *filter);
  duckdb::DataChunk chunk;
  chunk.Initialize(context, types);
  duckdb::SelectionVector passed(kBlockRows);

  catalog::RowSet::Builder rejected(doomed);
  const VectorReader::Source source{tablet, table.Open(tablet)};
  BlockArray<uint16_t> storage;
  for (size_t block = 0; block < format::BlockCount(source.tablet->Rows()); ++block) {
    const format::Selection rows = format::Select(RowsLeft(table, tablet, block, doomed), storage);
    if (rows.count == 0) continue;
    chunk.Reset();
    for (size_t i = 0; i < readers.size(); ++i) readers[i].ReadBlock(source, block, rows, chunk.data[i]);
    chunk.CheckCardinality(rows.count);
    const size_t count = executor.SelectExpression(chunk, passed);
    if (count < rows.count) {
      format::RowMask is_kept;
      for (size_t i = 0; i < count; ++i) is_kept.Set(passed.get_index(i));
      for (size_t i = 0; i < rows.count; ++i) {
        if (!is_kept.Test(i)) rejected.Add(block * kBlockRows + rows[i]);
      }
    }
    pace();
  }
  return std::move(rejected).Build();
}

}  // namespace fulmar::sql
