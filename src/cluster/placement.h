#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "catalog/table_snapshot.h"
#include "cluster/member.h"
#include "table/rewrite.h"

// Which data servers a tablet belongs to. That is only for the sake of their caches: any server can read any tablet.
namespace fulmar::cluster {

// Rendezvous hashing: a server that joins or leaves changes the owners only of what it gains or had.
class Placement {
 public:
  // Positions among the servers. With only one server they are the same.
  struct Owners {
    auto operator<=>(const Owners&) const = default;

    uint32_t primary = 0;
    uint32_t secondary = 0;
  };

  // Takes one or more.
  explicit Placement(const std::vector<std::string>& names);
  explicit Placement(const std::vector<Member>& servers) : Placement(NamesOf(servers)) {}

  static std::vector<std::string> NamesOf(const std::vector<Member>& servers);

  Owners Of(uint64_t key) const;

 private:
  std::vector<uint64_t> seeds_;
};

// The first partition level that spreads rows over buckets, as `id % 16` does. The tablets of a bucket stay together,
// so that joins on it move nothing. Those of other tables are spread one by one, so that all servers share a day's
// rows.
std::optional<uint32_t> BucketLevel(const catalog::TableDefinition& table);

// What decides the owners of a stored tablet: its value at a partition level, or else its file.
uint64_t PlacementKey(const catalog::TableSnapshot& table, catalog::TabletPosition tablet,
                      std::optional<uint32_t> level);
// For a partition's value. Nothing stands for NULL.
uint64_t PlacementKey(const std::optional<format::Key>& partition);

// The part of a table that one fragment reads. The shares of all the servers hold each live row once.
struct Share {
  std::vector<std::string> servers;
  uint32_t primary = 0;
  // If set, only what has this secondary too.
  std::optional<uint32_t> secondary;
  // With one, the rows of the buffer are dealt out by partition too. Without, the whole buffer goes one way.
  std::optional<uint32_t> level;
  // The tablets whose primary and secondary change places, in ascending order.
  std::vector<catalog::TabletId> swapped;
};

// The owners of a buffer that goes one way.
Placement::Owners OwnersOfBuffer(const Placement& placement, const catalog::TableSnapshot& table);

// For scans alone, as TableSnapshot::Only is.
catalog::TableSnapshot Restricted(const catalog::TableSnapshot& table, const Share& share,
                                  const table::Partitioner& partition);

}  // namespace fulmar::cluster
