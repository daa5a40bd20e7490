#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cluster/pruning.h"
#include "cluster/scheduler.h"
#include "sql/distributed/input_reader.h"
#include "sql/distributed/relation.h"
#include "sql/distributed/settings.h"

namespace fulmar::sql::distributed {

// The part of a client's query that the data servers are to run.
struct Subquery {
  // Of the snapshot that its transaction reads.
  cluster::JournalPosition position = 0;
  Settings settings;
  SettingValues setting_values;
  std::string plan;
  uint64_t next_table_index = 0;
};

// Runs the stages of one attempt at a subquery, one after another, on the data servers of that moment. One thread uses
// it. It borrows its arguments; `context` is that of a PinnedSession. It ends when `client` is interrupted, or on
// `stop`.
class Stages {
 public:
  Stages(Worker& worker, duckdb::ClientContext& context, const Subquery& subquery, duckdb::ClientContext& client,
         std::stop_token stop);

  duckdb::ClientContext& Context() const { return context_; }
  const Settings& Options() const { return subquery_.settings; }
  const std::vector<cluster::Member>& Servers() const { return servers_; }
  uint32_t ServerCount() const { return static_cast<uint32_t>(servers_.size()); }
  // How many servers so many rows are worth.
  uint32_t ShardsFor(uint64_t rows) const;
  duckdb::TableIndex NewTableIndex() { return duckdb::TableIndex(next_table_index_++); }

  // Returns once all of its fragments are done. Throws kLostRows, or the query's own error.
  std::shared_ptr<Output> Run(Relation relation, Routing routing = {}, const Expressions& keys = {});
  // Into a bucket for each server.
  std::shared_ptr<Output> RunByHash(Relation relation, const Expressions& keys, std::string wanted = {});
  // Into the buckets of the servers that have equal keys under `target`, or by hash if that is not known.
  std::shared_ptr<Output> RunTowards(const Distribution& target, Relation relation, const Expressions& keys);
  // Brings the rows to the root, so that they travel with requests.
  void Carry(Output& output);
  // All that are not NULL, in all columns.
  duckdb::vector<duckdb::Value> ValuesOf(const Output& output);

  // Each gives the same rows, placed otherwise. This one leaves them where they are, unless they are few.
  Relation Reread(std::shared_ptr<const Output> output) const;
  Relation Gather(Relation relation);
  // Rows that agree in the keys come to be on one server.
  Relation Colocate(Relation relation, const Expressions& keys);

  // A line for each stage so far, and one with the totals. `result` is about to be read by the root.
  std::vector<std::string> Report(const Output& result) const;

 private:
  cluster::Workload DealScans(Relation& relation) const;
  cluster::Dealt DealTablets(const SpreadScan& scan) const;
  void Record(const Relation& relation, const cluster::RoundOutcome& outcome, const Output& output);
  void CheckCancelled() const;
  Reading ReadingHere() { return {worker_, stop_, &fetched_bytes_}; }

  Worker& worker_;
  cluster::Parts& parts_;
  duckdb::ClientContext& context_;
  const Subquery& subquery_;
  duckdb::ClientContext& client_;
  std::stop_token stop_;
  std::shared_ptr<const RunningQuery> query_;
  std::vector<cluster::Member> servers_;
  uint64_t next_table_index_;
  uint64_t fragment_count_ = 0;
  std::vector<std::string> report_;
  uint64_t moved_bytes_ = 0;
  std::atomic<uint64_t> fetched_bytes_ = 0;
};

}  // namespace fulmar::sql::distributed
