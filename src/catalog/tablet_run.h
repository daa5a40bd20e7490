#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "catalog/table_definition.h"
#include "catalog/tablet_record.h"
#include "catalog/zone_array.h"

namespace fulmar::catalog {

class TabletFile;

// A tablet on its way into a snapshot.
struct NewTablet {
  // For a record that is external.
  static NewTablet OfExternal(const TabletRecord& record);

  const TabletRecord* record = nullptr;
  std::shared_ptr<TabletFile> file;
};

// Tablets that are consecutive in a table's commit order, indexed for pruning. Immutable, and shared by snapshots.
//
// Each column and partition level has two trees over the tablets' zones, in which a cell covers kFanOut cells of the
// level below. One takes the tablets in commit order, which suits values that grow with time. The other takes them in
// key order (partition values, then the first sort column), whatever order they were committed in.
class TabletRun {
 public:
  static constexpr size_t kFanOut = 8;
  enum Order : uint8_t { kCommitOrder, kKeyOrder };

  struct Tablet {
    TabletId id = 0;
    uint64_t rows = 0;
    uint64_t bytes = 0;
    std::shared_ptr<TabletFile> file;
  };

  // A tablet of another run, by its index in commit order.
  struct Member {
    const TabletRun* run = nullptr;
    uint32_t index = 0;
  };

  // One column or partition level.
  struct Dimension {
    // Level 0 is the tablets' own zones, which are in key order whatever the tree.
    const ZoneCells& Level(Order order, size_t level) const {
      return level == 0 ? zones.Cells() : trees[order][level - 1];
    }

    ZoneArray zones;
    std::array<std::vector<ZoneCells>, 2> trees;
  };

  // The tablets `earlier`, and then `added`, with the columns that `table` has.
  TabletRun(const TableDefinition& table, std::span<const Member> earlier, std::span<const NewTablet> added);

  std::span<const Tablet> Tablets() const { return tablets_; }
  // The level of the trees that has a single cell.
  size_t TopLevel() const { return top_level_; }
  // When they agree, there is only the tree in key order.
  bool OrdersDiffer() const { return !places_.empty(); }
  // Converts between a tablet's index in commit order and its place in key order.
  uint32_t PlaceOf(uint32_t index) const { return OrdersDiffer() ? places_[index] : index; }
  uint32_t IndexAt(uint32_t place) const { return OrdersDiffer() ? indexes_[place] : place; }
  const Dimension& Partition(size_t level) const { return partitions_[level]; }
  // Null when the run was made before the column was added.
  const Dimension* Column(format::ColumnId column) const;
  Zone PartitionZone(uint32_t index, size_t level) const { return partitions_[level].zones.At(PlaceOf(index)); }
  Zone ColumnZone(uint32_t index, const ColumnDefinition& column) const;

 private:
  void FindKeyOrder(const TableDefinition& table);
  void GrowTrees(Dimension& dimension) const;

  std::vector<Tablet> tablets_;
  size_t top_level_ = 0;
  std::vector<uint32_t> places_;
  std::vector<uint32_t> indexes_;
  std::vector<Dimension> partitions_;
  std::vector<format::ColumnId> column_ids_;
  std::vector<Dimension> columns_;
};

}  // namespace fulmar::catalog
