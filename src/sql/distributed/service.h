#pragma once

#include <duckdb/main/database.hpp>
#include <duckdb/storage/object_cache.hpp>
#include <string>

#include "sql/distributed/worker.h"

namespace fulmar::sql::distributed {

// What the SQL layer adds to a cluster's server. DuckDB's instance owns it.
class Service final : public duckdb::ObjectCacheEntry {
 public:
  // Outside a cluster it only adds the settings. It comes before the native engine, whose plans can't be sent.
  static void Register(const Instance& instance);
  // Null outside a cluster.
  static Service* Of(duckdb::DatabaseInstance& database);

  explicit Service(const Instance& instance);

  cluster::Parts& Parts() const { return worker_.Parts(); }
  // Ends all work for other servers, and closes the node.
  void Close();

  static std::string ObjectType() { return "fulmar_cluster"; }
  std::string GetObjectType() override { return ObjectType(); }
  // With no size, it is never evicted.
  duckdb::optional_idx GetEstimatedCacheMemory() const override { return {}; }

 private:
  const Instance& instance_;
  Worker worker_;
};

}  // namespace fulmar::sql::distributed
