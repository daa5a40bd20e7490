#include "sql/access/system_access.h"

#include "sql/access/session_rights.h"

namespace fulmar::sql::access {
namespace {

using duckdb::LogicalType;
using duckdb::Value;
using AddRow = SystemTable::AddRow;

std::vector<Principal> Visible(duckdb::ClientContext& context, const catalog::Snapshot& snapshot) {
  return RightsOf(context)->IsAdministrator() ? Principal::All(snapshot)
                                              : WithRoles(snapshot, SessionRights::Of(context)->User());
}

void ListUsers(duckdb::ClientContext& context, const catalog::Transaction& transaction, const AddRow& add_row) {
  const auto snapshot = transaction.Current();
  for (const Principal& principal : Visible(context, *snapshot)) {
    duckdb::vector<Value> roles;
    for (const catalog::ObjectId id : principal.roles) {
      if (const catalog::Snapshot::View role = snapshot->FindView(id)) roles.emplace_back(role->name);
    }
    add_row({principal.name, Value::BOOLEAN(principal.is_user), Value::BOOLEAN(principal.password.has_value()),
             Value::BOOLEAN(Rights(*snapshot, principal.id).IsAdministrator()),
             Value::LIST(LogicalType::VARCHAR, std::move(roles))});
  }
}

void ListGrants(duckdb::ClientContext& context, const catalog::Transaction& transaction, const AddRow& add_row) {
  const auto snapshot = transaction.Current();
  for (const Principal& principal : Visible(context, *snapshot)) {
    for (const auto& [id, privilege] : principal.grants) {
      const std::optional<Object> object = Object::Find(*snapshot, id);
      if (!object) continue;
      add_row({principal.name, std::string(NameOf(privilege)), std::string(object->kind), TextOrNull(object->schema),
               TextOrNull(object->name)});
    }
  }
}

void ListTokens(duckdb::ClientContext& context, const catalog::Transaction& transaction, const AddRow& add_row) {
  for (const Principal& principal : Visible(context, *transaction.Current())) {
    for (const auto& [name, token] : principal.tokens) {
      add_row({principal.name, name, Instant(token.created), Instant(token.expires)});
    }
  }
}

}  // namespace

SystemTable UsersTable() {
  return {.name = "users",
          .columns = {{"name", LogicalType::VARCHAR},
                      {"can_log_in", LogicalType::BOOLEAN},
                      {"has_password", LogicalType::BOOLEAN},
                      {"is_admin", LogicalType::BOOLEAN},
                      {"roles", LogicalType::LIST(LogicalType::VARCHAR)}},
          .list_rows = ListUsers,
          .heeds_rights = true};
}

SystemTable GrantsTable() {
  const LogicalType text = LogicalType::VARCHAR;
  return {
      .name = "grants",
      .columns = {{"grantee", text}, {"privilege", text}, {"kind", text}, {"schema_name", text}, {"table_name", text}},
      .list_rows = ListGrants,
      .heeds_rights = true};
}

SystemTable TokensTable() {
  return {.name = "tokens",
          .columns = {{"user_name", LogicalType::VARCHAR},
                      {"name", LogicalType::VARCHAR},
                      {"created_at", LogicalType::TIMESTAMP_TZ},
                      {"expires_at", LogicalType::TIMESTAMP_TZ}},
          .list_rows = ListTokens,
          .heeds_rights = true};
}

}  // namespace fulmar::sql::access
