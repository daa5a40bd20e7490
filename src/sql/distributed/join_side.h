#pragma once

#include <optional>
#include <vector>

#include "sql/distributed/scans.h"
#include "sql/distributed/stages.h"

namespace fulmar::sql::distributed {

// One input of a join.
struct JoinSide {
  // Positions among the keys.
  using KeyChoice = std::vector<size_t>;

  // A key that the scan of a table can test, and prefers one that the table is sorted by.
  struct ScanKey {
    size_t key = 0;
    ScanColumn column;
  };

  Expressions Keys(const KeyChoice& choice) const;
  // The keys by whose very values the rows are placed, if there are such.
  std::optional<KeyChoice> PlacingKeys() const;
  // Nothing unless it may be filtered.
  std::optional<ScanKey> FindScanKey() const;
  // Null unless each server scans a part of that key's table.
  SpreadScan* SpreadScanOf(const std::optional<ScanKey>& key);

  Relation relation;
  // Its halves of the join's equalities.
  Expressions keys;
  // For each, whether NULL equals NULL.
  std::vector<bool> matches_null;
  // Whether every server may have all of its rows, which is so unless its rows without a match count.
  bool may_replicate = false;
  // Whether its rows without a match may be left out.
  bool may_filter = false;
};

// Each makes `other` leave out rows that have no match in `rows`, which were those of `side`. Some may remain.
//
// The keys become a list in the plan, so that the root can prune with them.
void InlineKeys(Stages& stages, const JoinSide& side, const std::shared_ptr<Output>& rows,
                const JoinSide::ScanKey& other);
// Each server gets only the keys that its tablets may have.
void SendKeys(Stages& stages, const JoinSide& side, const std::shared_ptr<Output>& rows, const JoinSide::ScanKey& other,
              SpreadScan& scan);
void InlineKeyRange(Stages& stages, const JoinSide& side, const std::shared_ptr<Output>& rows,
                    const JoinSide::ScanKey& other);

// For Routing::wanted.
std::string BloomFilterOf(Stages& stages, const std::shared_ptr<Output>& rows, const Expressions& keys);

}  // namespace fulmar::sql::distributed
