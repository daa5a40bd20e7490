#include "sql/records/insert_records.h"

#include <duckdb/catalog/catalog.hpp>

#include "sql/catalog/attach.h"
#include "sql/records/record_decoder.h"
#include "sql/session/procedure.h"
#include "sql/write/row_appender.h"

namespace fulmar::sql {

uint64_t InsertJsonRecords(Session& session, const catalog::TableDefinition& table,
                           std::span<const std::string_view> records, const RecordPlace& place) {
  RunProcedure(session, [&](Connection& connection) {
    // Like a small INSERT, a few records don't queue behind large statements.
    if (records.size() > STANDARD_VECTOR_SIZE) connection.Admit();
    WritingTransaction(connection);
    duckdb::ClientContext& context = connection.Context();
    const duckdb::QualifiedName name{duckdb::Identifier(kDatabaseName), duckdb::Identifier(table.schema),
                                     duckdb::Identifier(table.name)};
    // Planning an INSERT would take several times as long as all the rest.
    RowAppender appender(context, duckdb::Catalog::GetEntry<duckdb::TableCatalogEntry>(context, name),
                         table::OnKey::kMerge);

    std::vector<RecordColumn> columns;
    columns.reserve(table.columns.size());
    for (const catalog::ColumnDefinition& column : table.columns) columns.push_back(RecordColumn::Of(column));
    const RecordDecoder decoder(context, std::move(columns), {.is_json = true});
    decoder.Decode(
        records, [&](size_t /*first*/, duckdb::DataChunk& rows) { appender.Append(rows); },
        [&](size_t record, const Error& reason) {
          throw Error(reason.State(), "{}: {}", place(record), reason.what());
        });
    appender.Flush();
  });
  return records.size();
}

}  // namespace fulmar::sql
