#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "engine/scan.h"
#include "sql/served/condition.h"
#include "table/rollup_parts.h"

// The steps that read tables. Each gives rows in the order in which the table has them.
namespace fulmar::sql::served {

struct TableColumn {
  size_t position = 0;
  Register target = 0;
  format::Kind kind = format::Kind::kInteger;
  // For a field of a struct.
  format::ColumnPath path;
};

// Shared with the planner, which learns last which of them are needed.
using TableColumns = std::shared_ptr<const std::vector<TableColumn>>;

void ChargeForValues(Run& run, const catalog::TableSnapshot& table, const TableColumn& column, size_t rows);

struct TableFilter {
  // What it is applied to in one execution.
  catalog::Snapshot::Table Rows(Run& run) const;
  // Whether it is plain, with no program, that no row passes. It looks only where that is usual: a rollup often lacks
  // no rows, and a bound on the edge of its buckets cuts none.
  bool PassesNothing(Run& run) const;
  // The name of a step that has it, for EXPLAIN.
  std::string Describe(std::string_view step) const;

  catalog::TableId table = 0;
  std::vector<Condition> conditions;
  // Unless null, only this portion of the table is read. The label says which.
  std::shared_ptr<const rollups::Rollup> rollup;
  table::Portion portion = table::Portion::kGroups;
  std::string label;
};

// One execution's pass over the rows that a filter leaves. Its arguments must outlive it.
class FilteredScan {
 public:
  FilteredScan(const TableFilter& filter, Run& run);

  // What is to be computed is added to these before the pass.
  engine::Program& Program() { return program_; }
  ExpressionLowerer& Lowerer() { return lowerer_; }

  // Prunes, and returns whether any tablet is left. Call it once, before the pass.
  bool Begin(bool reverse);
  // Charges the run for each morsel, and calls `consume` on it until that returns false.
  void ForEachMorsel(const std::function<bool(engine::ScanCursor&)>& consume);

 private:
  engine::ScanOptions Options(bool reverse) const;
  uint64_t MorselWork(engine::ScanCursor& cursor) const;

  Run& run_;
  engine::Program program_;
  ExpressionLowerer lowerer_{program_};
  engine::NodeId filter_ = 0;
  std::vector<catalog::Condition> partitions_;
  std::optional<engine::Scan> scan_;
};

struct RowLimit {
  uint64_t Limit(const Run& run) const;
  uint64_t Offset(const Run& run) const;

  std::optional<Operand> limit;
  std::optional<Operand> offset;
};

// Which of a scan's rows the steps after it need. It may give more.
struct FirstRows {
  struct Key {
    ExpressionPointer value;  // As in a Condition.
    bool descending = false;
    bool nulls_first = false;
  };

  std::vector<Key> order;
  RowLimit count;
};

std::unique_ptr<Step> MakeScanStep(TableFilter filter, FirstRows first, TableColumns columns);

// Finds the rows with each combination of the values that are listed for the columns of the primary key.
std::unique_ptr<Step> MakeLookupStep(catalog::TableId table, std::vector<std::vector<Operand>> key,
                                     TableColumns columns);

struct KeyJoin {
  catalog::TableId table = 0;
  std::vector<Register> key;
  TableColumns columns;
  // For a left join: what the table's row must also meet, and a register that may be overwritten.
  bool is_left = false;
  std::optional<Formula> condition;
  Register scratch = 0;
};

// Adds to each current row the columns of the table's row that has its key.
std::unique_ptr<Step> MakeJoinStep(KeyJoin join);

}  // namespace fulmar::sql::served
