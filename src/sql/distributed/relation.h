#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sql/distributed/output.h"

namespace fulmar::sql::distributed {

// Reads an earlier stage's output in a plan on the root.
struct OutputLeaf final : ExchangeLeaf {
  enum class Reach : uint8_t {
    kAll,
    // Each of the first `shards` parts reads some of the buckets, from all pieces.
    kShard,
    // Each part reads what the same part put out.
    kOwnPieces,
  };

  OutputLeaf(std::shared_ptr<const Output> source, Reach own_reach, uint32_t own_shards);

  Input InputOf(uint32_t part) const;

  std::shared_ptr<const Output> output;
  Reach reach;
  uint32_t shards;
};

// A scan of which each server reads its own tablets.
struct SpreadScan {
  duckdb::LogicalGet* get = nullptr;
  // For a lookup: in each part's bucket, the only values that it needs in this column.
  std::shared_ptr<const Output> keys;
  duckdb::ProjectionIndex key_column;
  // If set, it is shared out by these, in the table's first sort column, and not by tablets.
  std::shared_ptr<const KeyRanges> ranges;
  // As in a cluster::Share. It is set when the stage runs.
  std::vector<catalog::TabletId> swapped;
};

// Rows that have not been computed yet: the plan of a stage that is still growing.
struct Relation {
  static Relation AllOf(std::shared_ptr<const Output> output);
  // With one shard it is not spread.
  static Relation ShardsOf(std::shared_ptr<const Output> output, uint32_t shards, Distribution distribution);
  static Relation PiecesOf(std::shared_ptr<const Output> output);

  // Takes up the distribution's offer, if it is one, with these ranges in place of its own.
  void PlaceByRanges(std::shared_ptr<const KeyRanges> ranges);
  // Whether rows that agree in the keys are on one server, which it brings about if no row has to move for that.
  bool KeepTogether(const Expressions& keys);

  // Makes the plan the operator's next child. The relation keeps its other facts.
  void PutUnder(OperatorPointer operation);
  // The same for a further child of the plan's last operator.
  void Adopt(Relation other);
  void Project(duckdb::TableIndex index, Expressions columns);

  OperatorPointer plan;
  // Whether each server runs it, for a part of the rows. Otherwise one run gives them all.
  bool is_spread = false;
  // Whether the query relies on the order of the rows, which is then that of the parts.
  bool is_ordered = false;
  // Whether each run gives the same rows, so that every server may make its own copy.
  bool is_repeatable = true;
  // Whether some rows of its tables are probably left out.
  bool is_filtered = false;
  Distribution distribution;
  std::vector<SpreadScan> scans;
  // What it does, for EXPLAIN ANALYZE.
  std::vector<std::string> notes;
};

}  // namespace fulmar::sql::distributed
