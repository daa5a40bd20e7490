#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/evaluator.h"
#include "engine/program.h"
#include "engine/read_ahead.h"

namespace fulmar::engine {

// What a scan has passed over and what it has read, so far.
struct ScanCounts {
  uint64_t tablets_pruned_by_metadata = 0;
  uint64_t tablets_pruned_by_bloom_filter = 0;
  uint64_t tablets_read = 0;
  // In pruned tablets, outside the searched range of the sort key, and in blocks that zone maps or indexes rule out.
  uint64_t rows_pruned = 0;
  uint64_t rows_read = 0;
  // For each index, by name, the number of tablets in which it was searched.
  std::map<std::string, uint64_t> tablets_by_index;
};

struct ScanOptions {
  // Known to hold for every wanted row, besides what the filter says about columns.
  std::vector<catalog::Condition> conditions;
  size_t threads = 1;
  // The most blocks that one thread takes at a time.
  size_t morsel_blocks = 256;
  // Visits the blocks last to first.
  bool reverse = false;
  // Lets each thread keep to a tablet of its own, so that work on a dictionary is seldom done twice. A thread's morsel
  // numbers still ascend, but no longer follow the table.
  bool in_any_order = false;
  // Fetches remote tablets before it reaches them. It is for a pass that is not likely to be given up.
  bool reads_ahead = false;
  // Called before each morsel. It throws to cancel the scan.
  std::function<void()> check_cancelled = [] {};
};

// What a filter requires of the table's own columns, for pruning.
std::vector<catalog::Condition> ColumnConditions(const Program& program, NodeId filter);

// One pass over the live rows of a table that pass a filter, shared by the threads that make it. It prunes tablets when
// it is made, and hands out the others as morsels. Thread-safe. The program must outlive it.
class Scan {
 public:
  struct Morsel {
    uint64_t number = 0;
    catalog::TabletPosition tablet = 0;
    format::RowRange rows;
  };

  Scan(const Program& program, NodeId filter, ScanOptions options);

  // Those that pruning has left.
  const std::vector<catalog::TabletPosition>& Tablets() const { return tablets_; }
  uint64_t MorselCount() const { return morsel_count_; }
  // From 0 to 1.
  double Progress() const;
  ScanCounts Counts() const;

 private:
  friend class ScanCursor;

  // A tablet of which some morsels have been handed out, and some not.
  struct Begun {
    catalog::TabletPosition tablet = 0;
    size_t pieces = 0;
    size_t next_piece = 0;
  };

  // Takes the tablet and the counts of the caller's last morsel.
  std::optional<Morsel> Next(std::optional<catalog::TabletPosition> last, ScanCounts& finished);
  std::vector<Begun>::iterator Choose(std::optional<catalog::TabletPosition> last);
  void ReadAheadOf(const format::TabletReader& tablet);

  const Program& program_;
  NodeId filter_;
  ScanOptions options_;
  std::vector<catalog::TabletPosition> tablets_;
  size_t morsel_rows_ = 0;
  uint64_t morsel_count_ = 0;

  mutable std::mutex mutex_;
  size_t next_tablet_ = 0;
  std::vector<Begun> begun_;
  uint64_t next_number_ = 0;
  ReadAhead read_ahead_;
  ScanCounts counts_;
};

// One thread's way through a scan, which must outlive it:
//
//   while (cursor.NextMorsel()) while (cursor.NextBlock()) Use(cursor.Rows(), cursor.Values());
class ScanCursor {
 public:
  explicit ScanCursor(Scan& scan) : scan_(scan), evaluator_(scan.program_) {}

  bool NextMorsel();
  // Moves to the morsel's next block that has a passing row.
  bool NextBlock();

  const Scan::Morsel& CurrentMorsel() const { return morsel_; }
  const format::RowMask& Rows() const { return rows_; }
  Evaluator& Values() { return evaluator_; }

  // From now on, also drops the rows whose `column` is not in `values`. Replaces the last such restriction.
  void Restrict(NodeId column, format::ValueSet values);

 private:
  void OpenTablet();
  bool BloomFiltersAllow();
  bool FilterBlock(format::RowRange rows);

  Scan& scan_;
  Evaluator evaluator_;
  Scan::Morsel morsel_;
  // What is left of the morsel.
  format::RowRange remaining_;
  std::optional<catalog::TabletPosition> open_tablet_;
  const catalog::RowSet* dead_ = nullptr;
  // The rows of the open tablet that its Bloom filters and sort key leave; nothing if the Bloom filters rule it out.
  std::optional<format::RowRange> candidates_;
  // The indexes that were searched in the open tablet.
  std::vector<const catalog::IndexDefinition*> indexes_;
  format::RowMask rows_;
  ScanCounts counts_;

  std::optional<NodeId> restricted_column_;
  format::ValueSet restriction_;
  std::unique_ptr<format::ColumnFilter> restriction_filter_;
};

}  // namespace fulmar::engine
