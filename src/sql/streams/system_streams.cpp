#include "sql/catalog/table_access.h"
#include "sql/distributed/stream_statuses.h"
#include "sql/streams/client_settings.h"
#include "sql/streams/reports.h"
#include "table/tables.h"
#include "table/transaction.h"

namespace fulmar::sql {
namespace {

using duckdb::LogicalType;
using duckdb::Value;

Value OffsetMap(const Offsets& offsets) {
  duckdb::vector<Value> partitions;
  duckdb::vector<Value> values;
  for (const auto& [partition, offset] : offsets) {
    partitions.push_back(Value::INTEGER(partition));
    values.push_back(Value::BIGINT(offset));
  }
  return Value::MAP(LogicalType::INTEGER, LogicalType::BIGINT, std::move(partitions), std::move(values));
}

Value OptionMap(const Properties& options) {
  duckdb::vector<Value> names;
  duckdb::vector<Value> values;
  for (const auto& [name, value] : options) {
    names.emplace_back(name);
    values.emplace_back(IsSecretSetting(name) ? "***" : value);
  }
  return Value::MAP(LogicalType::VARCHAR, LogicalType::VARCHAR, std::move(names), std::move(values));
}

Value LastErrorTime(const StreamStatus& status) {
  if (status.last_error.empty()) return Value();
  const auto time = std::chrono::duration_cast<std::chrono::microseconds>(status.last_error_at.time_since_epoch());
  return Instant(time.count());
}

void ListStreams(duckdb::ClientContext& context, const catalog::Transaction& transaction,
                 const SystemTable::AddRow& add_row) {
  const table::Tables& tables = TransactionOf(context).Owner();
  std::vector<StreamReport> reports = ReportStreams(*context.db, tables, *transaction.Current());
  if (!tables.IsWriter()) distributed::FetchStreamStatuses(*context.db, reports);
  for (const StreamReport& report : reports) {
    const StreamDefinition& stream = report.definition;
    const StreamProgress& progress = report.progress;
    const auto topic = stream.options.find("topic");
    const auto lag = report.Lag();
    add_row({stream.name, report.schema, report.table, topic == stream.options.end() ? Value() : topic->second,
             std::string(report.State()), lag ? Value::BIGINT(*lag) : Value(), Number(progress.messages),
             Number(progress.rows), Number(progress.errors), Number(progress.tombstones), Number(report.status.faults),
             TextOrNull(report.status.last_error), LastErrorTime(report.status), OffsetMap(progress.position.offsets),
             OffsetMap(report.status.ends), stream.error_schema + "." + stream.error_table, OptionMap(stream.options),
             TextOrNull(stream.columns_sql), TextOrNull(stream.select_sql)});
  }
}

}  // namespace

SystemTable StreamsTable() {
  const LogicalType text = LogicalType::VARCHAR;
  const LogicalType number = LogicalType::BIGINT;
  const LogicalType offsets = LogicalType::MAP(LogicalType::INTEGER, number);
  return {"streams",
          {{"name", text},
           {"schema_name", text},
           {"table_name", text},
           {"topic", text},
           {"state", text},
           {"lag", number},
           {"messages", number},
           {"rows", number},
           {"errors", number},
           {"tombstones", number},
           {"faults", number},
           {"last_error", text},
           {"last_error_at", LogicalType::TIMESTAMP_TZ},
           {"offsets", offsets},
           {"end_offsets", offsets},
           {"error_table", text},
           {"options", LogicalType::MAP(text, text)},
           {"message_columns", text},
           {"query", text}},
          ListStreams};
}

}  // namespace fulmar::sql
