#pragma once

#include <map>
#include <set>
#include <vector>

#include "cluster/pruning.h"
#include "cluster/scheduler.h"
#include "sql/distributed/relation.h"

namespace fulmar::sql::distributed {

// Which server does what in one stage, and which may do it in its place. It borrows its arguments.
class StageJobs {
 public:
  struct Setup {
    cluster::Member root;
    const std::vector<cluster::Member>& servers;
    const RunningQuery& query;
    // Counts the query's fragments.
    uint64_t& fragment_count;
  };

  // `common` lacks only the scans and the inputs. `workload` is that of the relation's spread scans together.
  StageJobs(Setup setup, Relation& relation, Fragment common, cluster::Workload workload);

  // Those that have any rows to work on, and at least one.
  const std::vector<uint32_t>& Parts() const { return parts_; }
  // About how many the stage reads.
  uint64_t Rows() const { return rows_; }
  const cluster::Member& ServerOf(uint32_t part) const;
  cluster::Job JobOf(uint32_t part, bool is_urgent);

 private:
  void ChooseParts();
  cluster::Member ChooseOneServer() const;
  cluster::Request RequestFor(const cluster::Member& server, uint32_t part, std::optional<uint32_t> secondary,
                              bool is_urgent);
  std::vector<cluster::Request> Instead(uint32_t part, const std::set<cluster::Term>& avoided, bool is_backup,
                                        bool is_urgent);

  Setup setup_;
  const Relation& relation_;
  Fragment common_;
  cluster::Workload workload_;
  std::vector<const OutputLeaf*> leaves_;
  std::optional<catalog::TableId> first_table_;
  std::vector<uint32_t> parts_;
  uint64_t rows_ = 0;
  // For a stage that is not spread.
  cluster::Member only_server_;
};

}  // namespace fulmar::sql::distributed
