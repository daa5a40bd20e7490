#include "table/read_only.h"

namespace fulmar::table {
namespace {

template <typename Definition>
void RequireOwn(std::string_view kind, const Definition& object) {
  if (!object.lineage.is_replica) return;
  throw Error(kReadOnly,
              R"({} "{}" is a replica, and can't be changed here; change it on its source, or run )"
              "`fulmar promote` on this server",
              kind, object.name);
}

}  // namespace

void RequireWritable(const catalog::TableDefinition& table) {
  RequireOwn("table", table);
  if (!table.IsExternal()) return;
  throw Error(sqlstate::kWrongObjectType,
              "table \"{}\" is external, and can't be written to; change its files, and REFRESH it", table.name);
}

void RequireWritable(const catalog::Change& change, const catalog::Snapshot& before) {
  const catalog::ObjectId subject = catalog::SubjectOf(change);
  if (const catalog::Snapshot::Table table = before.FindTable(subject)) return RequireOwn("table", table->Definition());
  if (const catalog::Snapshot::View view = before.FindView(subject)) RequireOwn("view", *view);
}

}  // namespace fulmar::table
