#pragma once

#include <duckdb/main/database.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "format/column.h"
#include "sql/virtual_tables/coverage.h"
#include "sql/virtual_tables/demand.h"

namespace fulmar::sql::virtual_tables {

// A set of sources, or of needs, by number.
using Bits = uint64_t;
constexpr Bits Bit(size_t number) { return Bits{1} << number; }

// Metrics that the same sources have. One with no metrics asks for the dimensions alone.
struct Need {
  std::vector<size_t> metrics;
  // The sources that could meet it, and those whose rows show that it must be met in a period.
  Bits providers = 0;
  Bits witnesses = 0;
};

// Which source gives what, for one execution. For each need, no two arms have a moment in common.
struct Route {
  struct Arm {
    size_t source = 0;
    Bits needs = 0;
    // Whole periods. It also takes those next to its own in which the query can find nothing, so that routes for other
    // values and other snapshots are mostly the same.
    format::ValueSet moments;
  };

  // Appends bytes that tell its arms from all others.
  void AppendKey(std::string& key) const;

  // At least one.
  std::vector<Arm> arms;
  // The sources whose grain cuts across the times that the query compares with, and those that have rows within them.
  Bits too_coarse = 0;
  Bits present = 0;
  // For the sources that had a rival.
  std::vector<std::optional<uint64_t>> rows_to_read;
};

// One execution. It borrows everything.
struct Circumstances {
  const catalog::Snapshot& snapshot;
  // The same without the transaction's own changes.
  const catalog::Snapshot& committed;
  // The value or values of each of the mention's operands.
  std::span<const format::Column* const> operands;
  Coverage::Charge charge;
  // If set, adds what conditions on a table's columns say about its partitions.
  std::function<void(const catalog::TableDefinition&, std::vector<catalog::Condition>&)> add_partitions;
  // Whether the route must have its rows_to_read, which it may take more work to know than the choice does.
  bool wants_rows_to_read = false;
};

// Chooses routes for a demand, in any snapshot with the definitions that it was made with. Thread-safe.
class Router {
 public:
  // Throws if no values and no rows would let the tables meet the demand.
  Router(duckdb::DatabaseInstance& database, const catalog::Snapshot& snapshot, Demand demand);

  const Demand& Asked() const { return demand_; }
  const std::vector<Need>& Needs() const { return needs_; }

  // Throws if a table has wanted rows in a period for which no table can meet the demand.
  Route Choose(const Circumstances& circumstances) const;

  // Why a source can't meet a need, as in: lacks the dimension "country". Empty if it can.
  std::string Objection(size_t source, const Need& need, Bits too_coarse) const;

 private:
  class Choice;

  struct Source {
    catalog::TableId table = 0;
    // What rules it out whatever the metrics are.
    std::string objection;
    size_t joins = 0;
    // For each test, the table's column if that has the tested values as they are.
    std::vector<std::optional<format::ColumnId>> tested;
    // These two are for a virtual table with a time column.
    std::shared_ptr<Coverage> coverage;
    std::optional<duckdb::interval_t> ttl;
  };

  Source MakeSource(duckdb::DatabaseInstance& database, const Member& member,
                    const catalog::TableSnapshot& table) const;
  std::string ObjectionTo(const Member& member, const JoinPath& path) const;
  void AddNeed(const std::vector<size_t>& metrics);
  [[noreturn]] void Refuse(const Need& need, Bits sources, Bits too_coarse, const std::string& when) const;

  Demand demand_;
  const Definition& definition_;
  std::vector<Source> sources_;
  std::vector<Need> needs_;
  Bits realtime_ = 0;
};

}  // namespace fulmar::sql::virtual_tables
