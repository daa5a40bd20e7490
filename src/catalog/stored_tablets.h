#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "catalog/column_totals.h"
#include "catalog/tablet_run.h"

namespace fulmar::catalog {

// Tablets whose ranges of the primary key's first column don't overlap, in ascending order.
struct KeyLayer {
  // Integers and RealKeys as they are, and text as its ZoneKey after the layers' prefix.
  std::vector<int64_t> lowest;
  std::vector<int64_t> highest;
  std::vector<TabletPosition> positions;
  std::vector<const TabletFile*> files;
};

// A key can be in one tablet of each layer.
struct KeyLayers {
  std::string prefix;
  std::vector<KeyLayer> layers;
};

// The tablets of one table, in commit order, with what is known of them without I/O. Immutable and thread-safe. Each
// method that takes the table's definition needs one with the columns that it was made for.
class StoredTablets {
 public:
  using Pointer = std::shared_ptr<const StoredTablets>;

  // Bounds the work of one append. Larger runs would make pruning a little faster.
  static constexpr size_t kMostTabletsInRun = size_t{1} << 16;

  explicit StoredTablets(std::vector<ColumnTotals> totals) : totals_(std::move(totals)) {}

  size_t Count() const { return count_; }
  // With the dead ones.
  uint64_t Rows() const { return rows_; }
  uint64_t FileBytes() const { return file_bytes_; }
  // By the column's position. They still cover the tablets that have been removed.
  const ColumnTotals& Totals(size_t column) const { return totals_[column]; }

  const TabletRun::Tablet& At(TabletPosition tablet) const;
  std::optional<TabletPosition> Find(TabletId id) const;
  // Both borrow from this object, or from `column`.
  Zone PartitionZone(TabletPosition tablet, size_t level) const;
  Zone ColumnZone(TabletPosition tablet, const ColumnDefinition& column) const;

  void Prune(const TableDefinition& table, std::span<const Condition> conditions,
             std::vector<TabletPosition>& survivors) const;
  // For a table with a primary key.
  const KeyLayers& Layers(const TableDefinition& table) const;

  Pointer Altered(const TableDefinition& before, const TableDefinition& after) const;
  Pointer Appended(const TableDefinition& table, std::span<const NewTablet> tablets) const;
  // `removed` is ascending.
  Pointer Without(const TableDefinition& table, std::span<const TabletId> removed) const;

 private:
  std::shared_ptr<StoredTablets> Copy() const;
  void AddRun(std::shared_ptr<const TabletRun> run);
  void AppendRun(const TableDefinition& table, std::span<const NewTablet> tablets);
  // The run that has a tablet, and the tablet's index in it.
  std::pair<const TabletRun&, uint32_t> RunOf(TabletPosition tablet) const;

  size_t count_ = 0;
  uint64_t rows_ = 0;
  uint64_t file_bytes_ = 0;
  std::vector<ColumnTotals> totals_;
  std::vector<std::shared_ptr<const TabletRun>> runs_;
  // The position of each run's first tablet.
  std::vector<TabletPosition> run_starts_;

  // Made on first use, since tables that are only appended to need neither.
  mutable std::once_flag finding_positions_;
  mutable std::unordered_map<TabletId, TabletPosition> positions_;
  mutable std::once_flag finding_layers_;
  mutable KeyLayers layers_;
};

}  // namespace fulmar::catalog
