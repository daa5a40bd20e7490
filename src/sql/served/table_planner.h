#pragma once

#include <duckdb/planner/operator/logical_get.hpp>
#include <memory>
#include <optional>
#include <vector>

#include "sql/rollups/rollup_scan.h"
#include "sql/served/table_steps.h"
#include "sql/served/translator.h"

namespace fulmar::sql::served {

// Predicates that must all hold, as the translator gives them.
using Conjuncts = std::vector<ExpressionPointer>;

// Plans how one mention of a table is read. Its arguments must outlive it. Not thread-safe.
class TablePlanner {
 public:
  // Gives each column that the statement mentions a register, and each field of a struct too. Declines anything but a
  // Fulmar table.
  TablePlanner(Translator& translator, duckdb::LogicalGet& get, const catalog::Snapshot& snapshot);

  catalog::TableId Id() const { return portion_ ? portion_->table : table_->Definition().id; }
  const std::shared_ptr<const catalog::TableSnapshot>& Table() const { return table_; }

  TableColumns Columns() const { return columns_; }
  // Call it once the whole plan is made. Declines if the plan needs a whole list or struct.
  void DropUnusedColumns();

  // The registers of the primary key's columns, or none unless the statement mentions them all.
  std::vector<Register> KeyRegisters() const;

  // The expression as a Condition has it. Null if it reads anything but this table's columns.
  ExpressionPointer InTable(const duckdb::Expression& expression) const;

  // Each removes the conjuncts that it covers. The first gives nothing unless they list values for the whole key.
  std::vector<std::vector<Operand>> TakeKey(Conjuncts& conjuncts);
  TableFilter TakeFilter(Conjuncts& conjuncts);

 private:
  Register AddColumn(size_t position, format::ColumnPath path, const duckdb::LogicalType& type);
  ExpressionPointer ExpressionOf(const TableColumn& column, const duckdb::LogicalType& type) const;
  std::optional<Condition> MakeMembership(const duckdb::Expression& call, bool is_negated);
  std::optional<Condition> MakeCondition(const duckdb::Expression& predicate, bool is_negated);
  std::optional<Condition> MakeConjunction(const duckdb::Expression& predicate, bool is_negated);
  std::optional<Condition> MakeTest(const duckdb::Expression& predicate, bool is_negated);
  void FindPartitionLevels(std::vector<Condition>& conditions) const;

  Translator& translator_;
  const duckdb::TableCatalogEntry* entry_ = nullptr;
  std::shared_ptr<const catalog::TableSnapshot> table_;
  std::shared_ptr<const RollupScan> portion_;
  std::shared_ptr<std::vector<TableColumn>> columns_ = std::make_shared<std::vector<TableColumn>>();
};

}  // namespace fulmar::sql::served
