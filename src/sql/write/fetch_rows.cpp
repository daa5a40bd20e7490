#include "sql/write/fetch_rows.h"

#include <vector>

#include "sql/scan/vector_reader.h"

namespace fulmar::sql {

void FetchRows(const catalog::TableSnapshot& table, std::span<const catalog::RowPlace> rows, duckdb::DataChunk& out) {
  out.Reset();
  std::vector<VectorReader> readers;
  readers.reserve(out.ColumnCount());
  for (size_t position = 0; position < out.ColumnCount(); ++position) readers.emplace_back(table, position);
  std::vector<uint32_t> run;
  for (size_t begin = 0; begin < rows.size(); begin += run.size()) {
    const catalog::TabletPosition tablet = rows[begin].tablet;
    run = {rows[begin].row};
    for (const catalog::RowPlace& next : rows.subspan(begin + 1)) {
      if (next.tablet != tablet || next.row <= run.back()) break;
      run.push_back(next.row);
    }
    const VectorReader::Source source{tablet, table.Open(tablet)};
    for (size_t position = 0; position < readers.size(); ++position) {
      readers[position].ReadRows(source, run, out.data[position], begin);
    }
  }
  out.SetChildCardinality(rows.size());
}

}  // namespace fulmar::sql
