#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "catalog/tablet_files.h"
#include "store/data_folder.h"
#include "table/check.h"
#include "table/rollup_parts.h"

// A rollup's parts are files that the catalog knows nothing of. Each is a tablet, STEM.tablet, and then its record,
// STEM.record, which has a checksum and is written once the tablet is durable. A part exists if its record is whole.
// The stem holds a hash of all that the part was computed from, so a file is never taken for another's.
namespace fulmar::table {

using store::kRollupFolder;

// What the names of one rollup's files begin with.
std::string RollupPrefix(catalog::TableId table, const std::string& rollup_id);

// The files in the folder, by that prefix. Those with no such name are under the empty one.
std::map<std::string, std::set<std::string>> ListRollupFiles(const store::Store& store);

// The parts of one rollup, with their files. Any thread may call Parts and Check, and one at a time the others, which
// take the latest committed snapshot of the table. A part's tablet is removed once no query reads it.
class RollupStore {
 public:
  // `signature` differs between any two ways of computing parts.
  RollupStore(std::shared_ptr<catalog::TabletFiles> files, std::string prefix, catalog::TableDefinition layout,
              std::string signature);

  // Does no I/O.
  std::shared_ptr<const RollupParts> Parts() const { return parts_.load(); }

  // Takes in those of an earlier process's files that are valid parts, and removes the others. Call it first.
  void Adopt(const catalog::TableSnapshot& table, std::set<std::string> names);
  // Makes the groups of a committed tablet its part, durably. It has none if no row passes the rollup's filter.
  void Put(const catalog::TableSnapshot& table, catalog::TabletPosition tablet, std::vector<format::Column> groups);
  // Adds the part that stands for these, which it has.
  void PutMerged(std::vector<RollupParts::Part> sources, std::vector<format::Column> groups);
  // Makes these the groups of a segment of the buffer, in memory alone.
  void PutBuffered(const catalog::BufferSegment& segment, std::vector<format::Column> groups);

  void RemoveStaleBuffered(const catalog::TableSnapshot& table);
  void RemoveThoseWithoutTablet(const catalog::TableSnapshot& table);
  void RemoveDamaged(const Pace& pace);
  void RemoveAll() { Replace(Parts()->All(), {}); }

  // Reads each part's tablet against its checksums and its record. The problems name no table.
  std::vector<Problem> Check(const Pace& pace) const;

 private:
  using Part = RollupParts::Part;

  std::string StemStart(const catalog::TableSnapshot& table, catalog::TabletPosition tablet) const;
  void WriteTablet(const std::string& stem, std::vector<format::Column> groups, RollupPart& part) const;
  void OwnTablet(RollupPart& part, bool is_live) const;
  std::optional<std::string> FindDamage(const RollupPart& part) const;
  void Replace(const std::vector<Part>& removed, const std::vector<Part>& added);

  const std::shared_ptr<catalog::TabletFiles> files_;
  const std::string prefix_;
  const std::string signature_;
  std::atomic<std::shared_ptr<const RollupParts>> parts_;
};

}  // namespace fulmar::table
