#include "sql/queries/system_queries.h"

#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/storage/object_cache.hpp>

#include "sql/access/session_rights.h"
#include "sql/catalog/attach.h"
#include "sql/errors.h"

namespace fulmar::sql {
namespace {

using duckdb::LogicalType;
using duckdb::Value;

struct SharedLog final : duckdb::ObjectCacheEntry {
  explicit SharedLog(QueryLog& shared) : log(shared) {}

  static QueryLog& Of(duckdb::ClientContext& context) {
    return context.db->GetObjectCache().Get<SharedLog>(ObjectType())->log;
  }
  static std::string ObjectType() { return "fulmar_query_log"; }
  std::string GetObjectType() override { return ObjectType(); }
  duckdb::optional_idx GetEstimatedCacheMemory() const override { return {}; }

  QueryLog& log;
};

struct CancelBinding final : duckdb::TableFunctionData {
  uint64_t id = 0;
};

// Nothing for an administrator.
std::optional<uint64_t> OnlyUser(duckdb::ClientContext& context) {
  if (access::RightsOf(context)->IsAdministrator()) return std::nullopt;
  return access::SessionRights::Of(context)->User();
}

void ListQueries(duckdb::ClientContext& context, const catalog::Transaction& /*transaction*/,
                 const SystemTable::AddRow& add_row) {
  const std::optional<uint64_t> only_user = OnlyUser(context);
  for (const QueryRecord& query : SharedLog::Of(context).Records()) {
    if (only_user && *only_user != query.user_id) continue;
    add_row({Number(query.id), AnyText(query.user), TextOrNull(query.application), TextOrNull(query.client),
             query.StateName(), Instant(query.started_microseconds), Value::DOUBLE(query.seconds),
             query.rows ? Number(*query.rows) : Value(), Value::BOOLEAN(query.is_slow), AnyText(query.sql),
             TextOrNull(query.error)});
  }
}

duckdb::unique_ptr<duckdb::FunctionData> BindCancel(duckdb::ClientContext& /*context*/,
                                                    duckdb::TableFunctionBindInput& input,
                                                    duckdb::vector<LogicalType>& types,
                                                    duckdb::vector<duckdb::Identifier>& names) {
  types.emplace_back(LogicalType::BOOLEAN);
  names.emplace_back("done");
  auto binding = duckdb::make_uniq<CancelBinding>();
  if (!input.inputs[0].IsNull()) binding->id = input.inputs[0].GetValue<int64_t>();
  return binding;
}

// It gives no rows, so DuckDB calls it once.
void RunCancel(duckdb::ClientContext& context, duckdb::TableFunctionInput& input, duckdb::DataChunk& /*output*/) {
  const uint64_t id = input.bind_data->Cast<CancelBinding>().id;
  if (SharedLog::Of(context).Cancel(id, OnlyUser(context))) return;
  ThrowForDuckDb(Error(sqlstate::kUndefinedObject, "query {} is not running, or is another user's", id));
}

}  // namespace

SystemTable QueriesTable() {
  const LogicalType text = LogicalType::VARCHAR;
  return {.name = "queries",
          .columns = {{"id", LogicalType::BIGINT},
                      {"user_name", text},
                      {"application", text},
                      {"client", text},
                      {"state", text},
                      {"started_at", LogicalType::TIMESTAMP_TZ},
                      {"seconds", LogicalType::DOUBLE},
                      {"rows", LogicalType::BIGINT},
                      {"is_slow", LogicalType::BOOLEAN},
                      {"sql", text},
                      {"error", text}},
          .list_rows = ListQueries,
          .heeds_rights = true};
}

void RegisterQueryLog(duckdb::DatabaseInstance& database, QueryLog& log) {
  database.GetObjectCache().GetOrCreate<SharedLog>(SharedLog::ObjectType(), log);
  duckdb::TableFunction function("cancel_query", {LogicalType::BIGINT}, RunCancel, BindCancel);
  function.call_return_type = duckdb::StatementReturnType::NOTHING;
  duckdb::ExtensionLoader(database, kDatabaseName).RegisterFunction(std::move(function));
}

}  // namespace fulmar::sql
