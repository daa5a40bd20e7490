#include "sql/records/insert_records.h"

#include "sql/records/record_decoder.h"
#include "sql/records/staged_rows.h"
#include "sql/session/procedure.h"

namespace fulmar::sql {

uint64_t InsertJsonRecords(Session& session, const catalog::TableDefinition& table,
                           std::span<const std::string_view> records, const RecordPlace& place) {
  uint64_t row_count = 0;
  RunProcedure(session, [&](Connection& connection) {
    std::vector<RecordColumn> columns;
    columns.reserve(table.columns.size());
    for (const catalog::ColumnDefinition& column : table.columns) columns.push_back(RecordColumn::Of(column));
    StagedRows staged(connection, "records", NamesAndTypes(columns));
    const RecordDecoder decoder(connection.Context(), std::move(columns), {.is_json = true});
    decoder.Decode(
        records, [&](size_t /*first*/, duckdb::DataChunk& rows) { staged.Append(rows); },
        [&](size_t record, const Error& reason) {
          throw Error(reason.State(), "{}: {}", place(record), reason.what());
        });
    row_count = staged.Run(fmt::format("INSERT INTO {} ({}) FROM records", FullName(table.schema, table.name),
                                       NameList(staged.Columns())));
  });
  return row_count;
}

}  // namespace fulmar::sql
