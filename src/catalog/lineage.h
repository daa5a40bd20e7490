#pragma once

#include <cstdint>
#include <string>

namespace fulmar::catalog {

// Where a schema, table or view comes from, and who may change it.
struct Lineage {
  bool operator==(const Lineage&) const = default;

  // What every database that has a copy calls it. Empty for an object that was made in this one.
  std::string origin;
  // Only the replicator changes a replica.
  bool is_replica = false;
  // The id of the database that it follows, or followed until it was promoted.
  std::string source;
  // It was a primary until its successor became its source, and may hold writes that the successor lacks.
  bool is_deposed = false;
};

}  // namespace fulmar::catalog
