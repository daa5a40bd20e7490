#include "sql/distributed/pinned_session.h"

#include "sql/catalog/attach.h"
#include "sql/catalog/database_transaction.h"
#include "sql/distributed/serialization.h"
#include "sql/served/session_scope.h"

namespace fulmar::sql::distributed {

SettingValues SettingValuesOf(duckdb::ClientContext& context) {
  SettingValues values;
  ForEachChangedSetting(context, [&](size_t index, const duckdb::Value& value) {
    if (!context.config.user_settings.IsSet(index)) return;
    ObjectWriter writer;
    writer.Write([&](duckdb::Serializer& out) { value.Serialize(out); });
    values[index] = writer.Bytes();
  });
  return values;
}

PinnedSession::PinnedSession(const Instance& instance, std::shared_ptr<const catalog::Snapshot> snapshot,
                             const SettingValues& settings)
    : connection_(*instance.duckdb) {
  duckdb::ClientContext& context = Context();
  for (const auto& [index, bytes] : settings) {
    ObjectReader(bytes).Read([&](duckdb::Deserializer& in) {
      context.config.user_settings.SetUserSetting(index, duckdb::Value::Deserialize(in));
    });
  }
  context.transaction.SetAutoCommit(false);
  DatabaseTransaction::Of(context, duckdb::Catalog::GetCatalog(context, kDatabaseName))
      .Continue(std::make_unique<table::Transaction>(*instance.tables, std::move(snapshot)));
}

}  // namespace fulmar::sql::distributed
