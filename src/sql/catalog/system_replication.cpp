#include "sql/catalog/system_replication.h"

#include "table/replica/ends.h"
#include "table/tables.h"
#include "table/transaction.h"

namespace fulmar::sql {
namespace {

using duckdb::LogicalType;
using duckdb::Value;

void ListReplicas(duckdb::ClientContext& /*context*/, const catalog::Transaction& transaction,
                  const SystemTable::AddRow& add_row) {
  const table::Tables& tables = dynamic_cast<const table::Transaction&>(transaction).Owner();
  for (const table::replica::ReplicaRow& row : tables.Replication().Rows(*transaction.Current())) {
    add_row({AnyText(row.status.table), TextOrNull(row.source), AnyText(row.status.state),
             row.lag_seconds ? Value::DOUBLE(*row.lag_seconds) : Value(), Number(row.status.waiting_jobs),
             TextOrNull(row.status.error), Instant(row.reported_microseconds)});
  }
}

}  // namespace

SystemTable ReplicationTable() {
  return {"replication",
          {{"table_name", LogicalType::VARCHAR},
           {"source", LogicalType::VARCHAR},
           {"state", LogicalType::VARCHAR},
           {"lag_seconds", LogicalType::DOUBLE},
           {"waiting_jobs", LogicalType::BIGINT},
           {"message", LogicalType::VARCHAR},
           {"reported_at", LogicalType::TIMESTAMP_TZ}},
          ListReplicas};
}

}  // namespace fulmar::sql
