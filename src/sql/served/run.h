#pragma once

#include <cstdint>
#include <duckdb/main/client_context.hpp>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "catalog/snapshot.h"
#include "format/column.h"
#include "sql/served/select.h"

namespace fulmar::table {
class RollupParts;
}

namespace fulmar::sql::rollups {
class Rollup;
}

// A plan is a list of steps, which pass values to each other in registers: columns in their stored form. A scalar
// register holds a value that is fixed for one execution, or a list of them. The live registers hold the current rows.
namespace fulmar::sql::served {

using Register = uint32_t;

// Gives up on a plan or an execution, which is then left to DuckDB.
[[noreturn]] void Decline(std::string_view reason);

// What things cost, in scanned rows.
namespace work {
inline constexpr uint64_t kTablet = 500;
inline constexpr uint64_t kKey = 60;
inline constexpr uint64_t kRow = 10;
inline constexpr uint64_t kValue = 4;
inline constexpr uint64_t kTextBytes = 32;  // So many cost one.
}  // namespace work

// One execution of a plan. It borrows its arguments, and memory that belongs to its thread.
class Run {
 public:
  Run(duckdb::ClientContext& context, const catalog::Snapshot& snapshot, const ServedBudget& budget, size_t registers);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  duckdb::ClientContext& Context() const { return context_; }
  const catalog::Snapshot::Table& Table(catalog::TableId id) const { return snapshot_.TableOf(id); }
  // The same throughout the execution, so that the portions of a table fit together.
  const table::RollupParts& PartsOf(const rollups::Rollup& rollup);

  const format::Column& operator[](Register source) const { return memory_.registers[source]; }
  format::Column& operator[](Register source) { return memory_.registers[source]; }
  // Empties a register.
  format::Column& Reset(Register target, format::Kind kind);
  // The same, and makes it live. The caller gives it a value for each row.
  format::Column& AddColumn(Register target, format::Kind kind);

  size_t Rows() const { return rows_; }
  // Moves on to other rows, for which no register is live yet.
  void StartRows(size_t count);
  void MakeLive(Register target) { memory_.live.push_back(target); }
  // Leaves these of the current rows, in this order.
  void KeepRows(std::span<const uint32_t> rows);

  // Both throw if the budget does not have room for so much work. Only the first uses it up.
  void Charge(uint64_t work);
  void Require(uint64_t work);
  bool IsInline() const { return budget_.work <= ServedBudget::kInline; }
  cluster::Node* Node() const { return budget_.node; }
  bool IsOverBudget() const { return is_over_budget_; }

  void CheckCancelled();
  bool IsCancelled() const { return is_cancelled_; }

 private:
  struct Memory {
    std::vector<format::Column> registers;
    std::vector<Register> live;
    format::Column spare;
  };

  static Memory& ThreadMemory();

  duckdb::ClientContext& context_;
  const catalog::Snapshot& snapshot_;
  const ServedBudget& budget_;
  Memory& memory_;
  std::vector<std::pair<const rollups::Rollup*, std::shared_ptr<const table::RollupParts>>> parts_;
  size_t registers_;
  size_t rows_ = 0;
  uint64_t work_ = 0;
  bool is_over_budget_ = false;
  bool is_cancelled_ = false;
};

// Immutable once its plan is complete, and then thread-safe.
class Step {
 public:
  virtual ~Step() = default;

  // For EXPLAIN. Empty for a step that is not worth a mention.
  virtual std::string_view Name() const { return {}; }
  virtual void Apply(Run& run) const = 0;
};

}  // namespace fulmar::sql::served
