#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "catalog/shared_list.h"
#include "catalog/snapshot.h"

namespace fulmar::table {

// The groups of the rows that were live in one tablet when they were computed.
struct RollupPart {
  catalog::RowSet dead;
  // It has the id of that tablet. With no groups, it has no file.
  catalog::TabletRecord record;
  std::shared_ptr<catalog::TabletFile> file;
  // The file that holds the record.
  std::string record_file;

  // A merged part has the groups of several others in one tablet, and is read in their place while all are valid. It
  // has an id that no tablet has, and no record file, so it lasts only as long as the process.
  std::vector<std::shared_ptr<const RollupPart>> sources;
  // The last tablets for which, with no row dead, all the sources were found valid.
  mutable std::atomic<std::weak_ptr<const catalog::StoredTablets>> valid_for;
};

// The position of the buffer's segment with this serial, unless it has gone or has dead rows.
std::optional<catalog::TabletPosition> FindWholeSegment(const catalog::TableSnapshot& table, uint64_t serial);

// Three of these, of one RollupParts and one snapshot, say all that a query needs to know of the table.
enum class Portion : uint8_t {
  kGroups,     // the rows of the parts that are valid
  kCovered,    // the tablets and segments that those stand for
  kUncovered,  // the others
};

// The parts that a rollup has at one moment. They suit any snapshot of its table, older or newer, committed or not: a
// part is valid for one that has its tablet with the same dead rows. A segment of the buffer may have groups too, in
// memory, which are valid while none of its rows is dead. Immutable and thread-safe.
class RollupParts : public std::enable_shared_from_this<RollupParts> {
 public:
  using Part = std::shared_ptr<const RollupPart>;

  struct Coverage {
    uint64_t tablets = 0;
    // The live rows of those tablets, and of the segments that have groups.
    uint64_t rows = 0;
    uint64_t groups = 0;
    uint64_t bytes = 0;
  };

  // `layout` has a column for each key and measure.
  explicit RollupParts(catalog::TableDefinition layout) : groups_(std::move(layout)) {}

  // All parts' rows, valid or not.
  const catalog::TableSnapshot& Groups() const { return groups_; }
  std::vector<Part> All() const { return parts_.PutSince(0); }
  // Null when there is none.
  Part Find(catalog::TabletId tablet) const;

  bool Covers(const catalog::TableSnapshot& table, catalog::TabletPosition tablet) const;
  // True only if the table has no row that the parts lack. It is quick, and may miss one that has dead rows.
  bool CoversAll(const catalog::TableSnapshot& table) const;
  static bool IsValid(const RollupPart& part, const catalog::TableSnapshot& table);
  Coverage CoverageOf(const catalog::TableSnapshot& table) const;
  // To be scanned, and nothing else.
  catalog::Snapshot::Table Select(Portion portion, const catalog::Snapshot::Table& table) const;

  // Lists of parts, each of which would be read faster as one. Small parts repeat their keys, and cost most to open.
  std::vector<std::vector<Part>> WorthMerging(const catalog::TableSnapshot& table) const;

  // `removed` are among its parts, and `added` have ids that then are free. A merged part goes when one of its sources
  // does, or is merged again.
  std::shared_ptr<const RollupParts> Changed(std::span<const Part> removed, std::span<const Part> added) const;
  // With the groups, which may have no rows, of a segment that it doesn't cover.
  std::shared_ptr<const RollupParts> WithSegment(const catalog::BufferSegment& segment,
                                                 std::vector<format::Column> groups) const;
  // Without the groups of segments that are not valid for the table.
  std::shared_ptr<const RollupParts> WithoutOtherSegments(const catalog::TableSnapshot& table) const;

 private:
  struct ByTablet {
    catalog::TabletId operator()(const Part& part) const { return part->record.id; }
  };

  // Its groups are the rows from `begin` up to `end` of the buffer of `groups_`.
  struct SegmentPart {
    uint64_t serial = 0;
    uint64_t begin = 0;
    uint64_t end = 0;
  };

  using Merges = std::unordered_map<catalog::TabletId, Part>;
  using KnownTablets = std::atomic<std::weak_ptr<const catalog::StoredTablets>>;
  class Validity;

  bool CoversStored(const catalog::TableSnapshot& table) const;
  // Null when the part with this id is in none.
  const RollupPart* MergedFrom(catalog::TabletId source) const;

  catalog::SharedList<Part, ByTablet> parts_;
  // By the id of each of their sources.
  std::shared_ptr<const Merges> merges_ = std::make_shared<const Merges>();
  std::vector<SegmentPart> segments_;
  catalog::TableSnapshot groups_;
  // The last for which CoversStored held. Only those with the same parts of tablets share it.
  std::shared_ptr<KnownTablets> all_covered_ = std::make_shared<KnownTablets>();
};

}  // namespace fulmar::table
