#include "sql/distributed/join_side.h"

#include <duckdb/planner/operator/logical_aggregate.hpp>

#include "format/bloom_filter.h"
#include "sql/rollups/measures.h"

namespace fulmar::sql::distributed {
namespace {

Relation KeysIn(Stages& stages, const std::shared_ptr<Output>& rows, Expressions keys, const char* note) {
  Relation relation = stages.Reread(rows);
  relation.Project(stages.NewTableIndex(), std::move(keys));
  relation.notes.emplace_back(note);
  return relation;
}

}  // namespace

Expressions JoinSide::Keys(const KeyChoice& choice) const {
  Expressions chosen;
  for (const size_t key : choice) chosen.push_back(keys[key]->Copy());
  return chosen;
}

std::optional<JoinSide::KeyChoice> JoinSide::PlacingKeys() const {
  const Distribution& distribution = relation.distribution;
  if (!relation.is_spread || distribution.scheme.empty()) return std::nullopt;
  KeyChoice choice;
  for (size_t placing = 0; placing < distribution.keys.size(); ++placing) {
    const auto found = std::ranges::find_if(keys, [&](const ExpressionPointer& key) {
      return distribution.StepsTo(placing, *key) == Distribution::Steps();
    });
    if (found == keys.end()) return std::nullopt;
    choice.push_back(found - keys.begin());
  }
  return choice;
}

std::optional<JoinSide::ScanKey> JoinSide::FindScanKey() const {
  std::optional<ScanKey> best;
  for (size_t key = 0; may_filter && key < keys.size(); ++key) {
    const std::optional<ScanColumn> column =
        matches_null[key] ? std::nullopt : ScanColumn::Behind(*relation.plan, *keys[key]);
    if (column && (!best || column->IsSorted())) best = {key, *column};
  }
  return best;
}

SpreadScan* JoinSide::SpreadScanOf(const std::optional<ScanKey>& key) {
  const auto found = std::ranges::find(relation.scans, key ? key->column.get : nullptr, &SpreadScan::get);
  return found == relation.scans.end() ? nullptr : &*found;
}

void InlineKeys(Stages& stages, const JoinSide& side, const std::shared_ptr<Output>& rows,
                const JoinSide::ScanKey& other) {
  other.column.WantOnly(stages.ValuesOf(*stages.Run(KeysIn(stages, rows, side.Keys({other.key}), "keys to inline"))));
}

void SendKeys(Stages& stages, const JoinSide& side, const std::shared_ptr<Output>& rows, const JoinSide::ScanKey& other,
              SpreadScan& scan) {
  Relation keys = KeysIn(stages, rows, side.Keys({other.key}), "keys to look up");
  const Expressions columns = ColumnsOf(*keys.plan);
  Routing routing{.kind = Routing::Kind::kByValues, .buckets = stages.ServerCount()};
  if (!scan.ranges) routing.values = other.column.ValuesByOwner(stages.Servers());
  for (uint32_t server = 0; scan.ranges && server < routing.buckets; ++server) {
    routing.values.push_back(other.column.IsSorted() ? scan.ranges->ValuesOf(server, std::nullopt)
                                                     : other.column.EveryValue());
  }
  scan.keys = stages.Run(std::move(keys), std::move(routing), columns);
  scan.key_column = other.column.index;
}

void InlineKeyRange(Stages& stages, const JoinSide& side, const std::shared_ptr<Output>& rows,
                    const JoinSide::ScanKey& other) {
  Expressions bounds;
  for (const char* name : {"min", "max"})
    bounds.push_back(rollups::MakeCall(stages.Context(), name, side.Keys({other.key})));
  Relation range = stages.Reread(rows);
  range.PutUnder(
      duckdb::make_uniq<duckdb::LogicalAggregate>(stages.NewTableIndex(), stages.NewTableIndex(), std::move(bounds)));
  range.notes.emplace_back("key range");
  const duckdb::vector<duckdb::Value> values = stages.ValuesOf(*stages.Run(std::move(range)));
  if (values.empty()) return;
  const auto [least, greatest] = std::minmax_element(values.begin(), values.end());
  other.column.WantBetween(*least, *greatest);
}

std::string BloomFilterOf(Stages& stages, const std::shared_ptr<Output>& rows, const Expressions& keys) {
  Relation relation = KeysIn(stages, rows, rollups::CopyAll(keys), "Bloom filter");
  const Expressions columns = ColumnsOf(*relation.plan);
  const Routing routing{.kind = Routing::Kind::kBloomFilter, .size = format::bloom::WordCount(rows->rows * 3 / 4)};
  std::string filter(routing.size * sizeof(uint64_t), '\0');
  const std::shared_ptr<Output> output = stages.Run(std::move(relation), routing, columns);
  for (const Output::Piece& piece : output->pieces) {
    const std::string& bits = piece.answer.bloom_filter;
    for (size_t offset = 0; offset < bits.size(); offset += sizeof(uint64_t)) {
      const auto word = duckdb::data_ptr_cast(filter.data() + offset);
      duckdb::Store(
          duckdb::Load<uint64_t>(word) | duckdb::Load<uint64_t>(duckdb::const_data_ptr_cast(bits.data() + offset)),
          word);
    }
  }
  return filter;
}

}  // namespace fulmar::sql::distributed
