#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "catalog/table_snapshot.h"
#include "cluster/options.h"

namespace fulmar {
class Readings;
}

namespace fulmar::table {
class Sharing;
class Tables;
}  // namespace fulmar::table

namespace fulmar::cluster {

struct Parts;

// One server's part in a cluster. Thread-safe. Its calls come in the order in which they stand here, and it outlives
// the tables.
class Node {
 public:
  // Sets the catalog and the storage up if they are new, listens for the other servers, and joins them.
  explicit Node(NodeOptions options);
  // Leaves the cluster, which gives up its leases.
  ~Node();

  const NodeOptions& Options() const;
  // To open the tables with.
  table::Sharing& Sharing() const;
  // For the layers above, which add their own calls before Open.
  Parts& Internals() const { return *parts_; }

  // Starts to follow the journal, and to take work.
  void Open(table::Tables& tables);
  // Whether it is a member that takes work.
  bool IsReady() const;
  void AddReadings(Readings& readings) const;
  // Does the work while no other server has the lease of that name. Throws sqlstate::kConflict if one has.
  void WithLease(const std::string& name, const std::function<void()>& work) const;
  // Whether lookups in tables in serving mode need no other server. If they do, the second is as in lookups.h.
  bool OwnsAllTablets() const;
  catalog::TableSnapshot FetchRows(const catalog::TableSnapshot& table, std::span<const format::Column* const> key,
                                   const std::function<void()>& check_cancelled) const;

  // Has the others send no new work, and waits, for at most `limit`, until they have finished with this server.
  void Drain(Clock::duration limit);
  // Stops answering the others. No call uses the tables after this.
  void Close();

 private:
  std::unique_ptr<Parts> parts_;
};

}  // namespace fulmar::cluster
