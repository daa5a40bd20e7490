#include "sql/distributed/service.h"

#include <duckdb/optimizer/optimizer_extension.hpp>

#include "cluster/node.h"
#include "sql/distributed/selection.h"
#include "sql/distributed/settings.h"
#include "sql/distributed/stream_statuses.h"
#include "sql/errors.h"

namespace fulmar::sql::distributed {

void Service::Register(const Instance& instance) {
  duckdb::DatabaseInstance& database = *instance.duckdb->instance;
  Settings::Register(database.config);
  if (!instance.node) return;
  database.GetObjectCache().GetOrCreate<Service>(ObjectType(), instance);
  const auto distribute = [](duckdb::OptimizerExtensionInput& input,
                             duckdb::unique_ptr<duckdb::LogicalOperator>& plan) {
    Service& service = *Of(*input.context.db);
    CalledByDuckDb([&] { Distribute(service.worker_, service.instance_, input.optimizer, plan); });
  };
  duckdb::OptimizerExtension::Register(database.config, {.optimize_function = distribute});
}

Service* Service::Of(duckdb::DatabaseInstance& database) {
  return database.GetObjectCache().Get<Service>(ObjectType()).get();
}

Service::Service(const Instance& instance) : instance_(instance), worker_(instance) { AnswerForStreams(instance); }

void Service::Close() {
  worker_.Stop();
  instance_.node->Close();
}

}  // namespace fulmar::sql::distributed
