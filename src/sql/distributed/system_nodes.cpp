#include "sql/distributed/system_nodes.h"

#include "cluster/parts.h"
#include "sql/distributed/service.h"

namespace fulmar::sql::distributed {
namespace {

using duckdb::LogicalType;
using duckdb::Value;

void ListNodes(duckdb::ClientContext& context, const catalog::Transaction& /*transaction*/,
               const SystemTable::AddRow& add_row) {
  const Service* service = Service::Of(*context.db);
  if (service == nullptr) return;
  const cluster::Parts& parts = service->Parts();
  const cluster::View view = parts.membership.ReadView();
  constexpr std::array kStates = {"joining", "ready", "draining"};
  for (const cluster::Member& member : view.members) {
    add_row({AnyText(member.name), AnyText(member.address), Value(member.roles.Text()),
             Value(kStates.at(static_cast<size_t>(member.state))), Value::BIGINT(static_cast<int64_t>(member.term)),
             Value::DOUBLE(std::chrono::duration<double>(member.lease_left).count()),
             Value::BOOLEAN(member.term == view.writer), Value::BOOLEAN(member.term == parts.membership.OwnTerm()),
             Value::BOOLEAN(parts.scheduler.IsDemoted(member.term))});
  }
}

}  // namespace

SystemTable NodesTable() {
  return {"nodes",
          {{"name", LogicalType::VARCHAR},
           {"address", LogicalType::VARCHAR},
           {"roles", LogicalType::VARCHAR},
           {"state", LogicalType::VARCHAR},
           {"term", LogicalType::BIGINT},
           {"lease_seconds_left", LogicalType::DOUBLE},
           {"is_writer", LogicalType::BOOLEAN},
           {"is_self", LogicalType::BOOLEAN},
           {"is_avoided", LogicalType::BOOLEAN}},
          ListNodes};
}

}  // namespace fulmar::sql::distributed
