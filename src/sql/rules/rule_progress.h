#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "catalog/table_definition.h"
#include "catalog/tablet_record.h"

namespace fulmar::sql {

// How far a table's rules have been applied. An older one is never wrong; it only leads to more work.
struct RuleProgress {
  // None yet.
  RuleProgress(const catalog::TableDefinition& table, size_t tiers);

  // Leaves out the buffer, which is small enough to be looked at again.
  std::string Encode() const;
  // Changes nothing unless Encode gave the text, for the same rules and columns.
  void Decode(const std::string& text);

  uint64_t fingerprint = 0;
  // Keys of the time column. The rows below them have expired, and are in each tier.
  int64_t expiry;
  std::vector<int64_t> tier_ends;
  // The tablets, ascending, and the rows of the buffer to which all that was applied.
  std::vector<catalog::TabletId> tablets;
  uint64_t buffer_end = 0;
};

}  // namespace fulmar::sql
