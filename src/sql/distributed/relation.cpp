#include "sql/distributed/relation.h"

#include <duckdb/planner/operator/logical_projection.hpp>

namespace fulmar::sql::distributed {
namespace {

using Reach = OutputLeaf::Reach;

Relation Read(std::shared_ptr<const Output> output, Reach reach, uint32_t shards, const char* how) {
  Relation relation{.is_spread = reach != Reach::kAll,
                    .is_ordered = output->is_ordered,
                    .is_filtered = output->is_filtered,
                    .notes = {fmt::format("{} stage {}", how, output->stage)}};
  relation.plan = duckdb::make_uniq<OutputLeaf>(std::move(output), reach, shards);
  return relation;
}

}  // namespace

OutputLeaf::OutputLeaf(std::shared_ptr<const Output> source, Reach own_reach, uint32_t own_shards)
    : ExchangeLeaf(source->types, source->bindings), output(std::move(source)), reach(own_reach), shards(own_shards) {
  SetEstimatedCardinality(output->rows);
}

Input OutputLeaf::InputOf(uint32_t part) const {
  Input input = output->Select([&](const Output::Piece& piece, uint32_t bucket) {
    return reach == Reach::kAll || (reach == Reach::kShard ? bucket % shards : piece.part) == part;
  });
  // So that the parts don't all begin with the same server.
  std::vector<Source>& sources = input.sources;
  if (!input.is_ordered && part < sources.size()) std::ranges::rotate(sources, sources.begin() + part);
  return input;
}

Relation Relation::AllOf(std::shared_ptr<const Output> output) {
  return Read(std::move(output), Reach::kAll, 1, "all of");
}

Relation Relation::ShardsOf(std::shared_ptr<const Output> output, uint32_t shards, Distribution distribution) {
  if (shards == 1) return AllOf(std::move(output));
  Relation relation = Read(std::move(output), Reach::kShard, shards, "a shard of");
  relation.distribution = std::move(distribution);
  return relation;
}

Relation Relation::PiecesOf(std::shared_ptr<const Output> output) {
  Distribution distribution = output->distribution;
  Relation relation = Read(std::move(output), Reach::kOwnPieces, 1, "own rows of");
  relation.distribution = std::move(distribution);
  return relation;
}

// An offer lasts only while the one scan that made it is all that is spread.
void Relation::PlaceByRanges(std::shared_ptr<const KeyRanges> ranges) {
  if (std::exchange(distribution.is_offer, false)) scans.front().ranges = distribution.ranges = std::move(ranges);
}

bool Relation::KeepTogether(const Expressions& keys) {
  if (!is_spread) return true;
  if (is_ordered || !distribution.IsDecidedBy(keys)) return false;
  PlaceByRanges(distribution.ranges);
  return true;
}

void Relation::PutUnder(OperatorPointer operation) {
  operation->children.push_back(std::move(plan));
  plan = std::move(operation);
}

void Relation::Adopt(Relation other) {
  plan->children.push_back(std::move(other.plan));
  is_spread |= other.is_spread;
  is_filtered |= other.is_filtered;
  is_repeatable &= other.is_repeatable;
  std::ranges::move(other.scans, std::back_inserter(scans));
  std::ranges::move(other.notes, std::back_inserter(notes));
}

void Relation::Project(duckdb::TableIndex index, Expressions columns) {
  distribution = distribution.Through(columns, index);
  PutUnder(duckdb::make_uniq<duckdb::LogicalProjection>(index, std::move(columns)));
}

}  // namespace fulmar::sql::distributed
