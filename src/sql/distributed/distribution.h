#pragma once

#include <duckdb/planner/operator/logical_get.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sql/distributed/key_ranges.h"
#include "sql/distributed/plans.h"

namespace fulmar::sql::distributed {

// Whether keys of this type that SQL takes as equal also have equal hashes.
bool IsHashable(const duckdb::LogicalType& type);

// What is known of how a relation's rows are spread over the servers: that some keys decide where each is.
struct Distribution {
  // What has been done to a key since it placed its row. Each step gives different keys different results.
  using Steps = std::vector<std::string>;
  struct Column {
    duckdb::ColumnBinding binding;
    Steps steps;
  };

  static Distribution OfScan(duckdb::ClientContext& context, duckdb::LogicalGet& get,
                             const cluster::Placement& placement);
  static Distribution ByHash(const Expressions& keys, uint32_t shards);

  // The same way of placing rows, by other keys of the same types.
  Distribution By(const Expressions& other_keys) const;
  // For the output of an operator that computes these expressions.
  Distribution Through(const Expressions& expressions, duckdb::TableIndex output) const;

  // Nothing unless the expression stands for that key.
  std::optional<Steps> StepsTo(size_t key, const duckdb::Expression& expression) const;
  // Whether each key is among the expressions.
  bool IsDecidedBy(const Expressions& expressions) const;

  // Rows with equal keys under equal schemes and ranges are on the same server. Empty if nothing is known.
  std::string scheme;
  // For each key, the columns that hold it.
  std::vector<std::vector<Column>> keys;
  // One of these is set. The rows are on so many of the first servers, by hash.
  uint32_t shards = 0;
  // They are where a table has the partition that this gives. It reads the key through BoundReferenceExpressions.
  std::shared_ptr<const duckdb::Expression> partition;
  std::shared_ptr<const KeyRanges> ranges;
  // With ranges: the rows are not yet placed so, but will be on Relation::PlaceByRanges.
  bool is_offer = false;
};

}  // namespace fulmar::sql::distributed
