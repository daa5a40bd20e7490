#pragma once

#include <duckdb/common/types/interval.hpp>
#include <duckdb/main/database.hpp>
#include <functional>
#include <memory>
#include <mutex>

#include "catalog/table_snapshot.h"
#include "sql/rules/rule_time.h"

namespace fulmar::sql::virtual_tables {

// Finds the periods in which a table has a live row. Zone maps show that for a tablet that lies in one period. The time
// column of any other is read once, and again if more of its rows are deleted. Thread-safe.
class Coverage {
 public:
  // Told of rows before they are read. It may throw.
  using Charge = std::function<void(uint64_t rows)>;

  // One is shared by all who ask about the same column and period, until the table is altered.
  static std::shared_ptr<Coverage> Of(duckdb::DatabaseInstance& database, const catalog::TableSnapshot& table,
                                      const catalog::ColumnDefinition& time, duckdb::interval_t period);

  Coverage(const catalog::ColumnDefinition& time, duckdb::interval_t period);

  format::ColumnId Column() const { return column_; }
  // The values of that column which are among some moments.
  format::ValueSet KeysOf(const format::ValueSet& moments) const;

  // The moments of those periods, and NULL if a row has no time. What it learns of a committed table serves later
  // calls.
  std::shared_ptr<const format::ValueSet> Periods(const std::shared_ptr<const catalog::TableSnapshot>& table,
                                                  bool is_committed, const Charge& charge);

 private:
  struct Part;
  struct Known;

  std::shared_ptr<const Part> Survey(const catalog::TableSnapshot& table, size_t begin, size_t end, const Part* earlier,
                                     const Charge& charge) const;
  format::ValueSet Read(const catalog::TableSnapshot& table, catalog::TabletPosition tablet) const;

  format::ColumnId column_;
  TimeScale scale_;
  duckdb::interval_t period_;
  std::mutex mutex_;
  std::shared_ptr<const Known> known_;
};

}  // namespace fulmar::sql::virtual_tables
