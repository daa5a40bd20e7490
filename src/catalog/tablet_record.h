#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "format/summary.h"
#include "format/value_set.h"

namespace fulmar::catalog {

// Names a tablet for its whole life. A tablet that was stored later has a higher one.
using TabletId = uint64_t;
// Stands for a table's buffer, whose rows are numbered from the first that it ever had.
inline constexpr TabletId kBuffer = 0;

// Unlike a position, it names the same row in every snapshot, until a flush or a compaction moves the row.
struct RowAddress {
  auto operator<=>(const RowAddress&) const = default;

  TabletId tablet = kBuffer;
  uint64_t row = 0;
};

// Marks the record of an external table's file, whose name is a URL. The database never writes or removes the file.
// The record has a summary only of the columns whose statistics are known; the others may hold anything.
struct ExternalFile {
  // What its store called the bytes that were registered. For a folder, the partition's label.
  std::string version;
  // Each partition has one record with no rows, which names its folder.
  bool is_folder = false;
};

// A tablet that is durable in the store, as its writer hands it to a commit.
struct TabletRecord {
  // Relative to the store. Never used again for other bytes.
  std::string file;
  // One value for each partition level; nothing stands for NULL.
  std::vector<std::optional<format::Key>> partition;
  format::TabletSummary summary;
  // Tells the file from another intact tablet that has been put in its place.
  uint32_t fingerprint = 0;
  TabletId id = 0;
  std::optional<ExternalFile> external;
};

}  // namespace fulmar::catalog
