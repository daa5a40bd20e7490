#include "sql/distributed/stages.h"

#include <fmt/ranges.h>

#include <duckdb/planner/expression_iterator.hpp>

#include "base/struct_codec.h"
#include "cluster/parts.h"
#include "format/hash.h"
#include "sql/distributed/estimate.h"
#include "sql/distributed/scans.h"
#include "sql/distributed/stage_jobs.h"
#include "sql/distributed/worker.h"

namespace fulmar::sql::distributed {
namespace {

// A few tens of milliseconds of work.
constexpr uint64_t kMostUrgentRows = 4'000'000;
// A server has to fetch the tablets that it takes over, which a little evenness is not worth.
constexpr uint64_t kLeastExcessShards = 5;

std::string Counted(uint64_t count, std::string_view one, std::string_view several) {
  return fmt::format("{} {}", count, count == 1 ? one : several);
}

// Stages of one kind do the same to about as many rows, whatever their constants are.
uint64_t KindOf(Relation& relation, uint64_t rows) {
  std::string shape = fmt::format("{} {}", std::bit_width(rows), fmt::join(relation.notes, ","));
  ForEachOperator(relation.plan, [&](OperatorPointer& operation) {
    shape += fmt::format(" {}:{}", static_cast<int>(operation->type), operation->expressions.size());
  });
  return format::HashBytes(shape);
}

// The partition that a table would give a row with this key. A key for which that fails matches no row of the table.
ExpressionPointer PartitionOf(const Distribution& distribution, const duckdb::Expression& key) {
  ExpressionPointer partition = distribution.partition->Copy();
  duckdb::ExpressionIterator::VisitExpressionMutable<duckdb::BoundReferenceExpression>(
      partition, [&](duckdb::BoundReferenceExpression& /*column*/, ExpressionPointer& owner) { owner = key.Copy(); });
  auto attempt = duckdb::make_uniq<duckdb::BoundOperatorExpression>(duckdb::ExpressionType::OPERATOR_TRY,
                                                                    partition->GetReturnType());
  attempt->GetChildrenMutable().push_back(std::move(partition));
  return attempt;
}

void AddPieces(uint32_t part, const std::vector<cluster::Answer>& answers, Output& output) {
  for (const cluster::Answer& answer : answers) {
    output.pieces.push_back(
        {part, answer.request.server, answer.request.id, DecodeFields<FragmentAnswer>(answer.body)});
    for (const Bucket& bucket : output.pieces.back().answer.buckets) {
      output.rows += bucket.rows;
      output.bytes += bucket.bytes;
    }
  }
}

}  // namespace

Stages::Stages(Worker& worker, duckdb::ClientContext& context, const Subquery& subquery, duckdb::ClientContext& client,
               std::stop_token stop)
    : worker_(worker),
      parts_(worker.Parts()),
      context_(context),
      subquery_(subquery),
      client_(client),
      stop_(std::move(stop)),
      query_(std::make_shared<RunningQuery>(parts_)),
      servers_(parts_.scheduler.DataServers()),
      next_table_index_(subquery.next_table_index) {
  if (servers_.empty()) servers_.push_back(parts_.membership.Self());
}

void Stages::CheckCancelled() const {
  client_.BlockingInterruptCheck();
  if (stop_.stop_requested()) throw duckdb::InterruptException();
}

uint32_t Stages::ShardsFor(uint64_t rows) const {
  return static_cast<uint32_t>(std::clamp<uint64_t>(rows / Options().shard_rows, 1, ServerCount()));
}

std::shared_ptr<Output> Stages::Run(Relation relation, Routing routing, const Expressions& keys) {
  auto output = std::make_shared<Output>(query_);
  Expressions columns = ColumnsOf(*relation.plan);
  output->stage = report_.size() + 1;
  output->types = relation.plan->types;
  output->bindings = relation.plan->GetColumnBindings();
  if (!relation.distribution.is_offer) output->distribution = relation.distribution;
  output->planned_rows = EstimateOf(*relation.plan).planned;
  output->is_filtered = relation.is_filtered;
  output->is_ordered = routing.is_ordered = relation.is_ordered && routing.kind == Routing::Kind::kTogether;
  routing.key_count = static_cast<uint32_t>(keys.size());
  for (const ExpressionPointer& key : keys) columns.push_back(key->Copy());
  if (!keys.empty()) relation.Project(NewTableIndex(), std::move(columns));

  StageJobs plan({parts_.membership.Self(), servers_, *query_, fragment_count_}, relation,
                 {.position = subquery_.position,
                  .settings = subquery_.setting_values,
                  .plan = Pack(relation.plan),
                  .next_table_index = next_table_index_,
                  .routing = std::move(routing)},
                 DealScans(relation));
  const Urgency priority = Options().priority;
  const bool is_urgent = priority == Urgency::kAuto ? plan.Rows() <= kMostUrgentRows : priority == Urgency::kHigh;
  std::vector<cluster::Job> jobs;
  for (const uint32_t part : plan.Parts()) jobs.push_back(plan.JobOf(part, is_urgent));
  const cluster::Round round{
      .call = kFragmentCall,
      .lane = is_urgent ? cluster::Lane::kHighPriority : cluster::Lane::kLowPriority,
      .kind = KindOf(relation, plan.Rows()),
      .sends_backups = Options().hedging,
      .check_cancelled = [this] { CheckCancelled(); },
      .abandon = [&](const cluster::Request& request) { query_->Release(request.server, request.id); }};
  const cluster::RoundOutcome outcome = parts_.scheduler.Run(round, std::move(jobs));
  for (size_t job = 0; job < plan.Parts().size(); ++job) AddPieces(plan.Parts()[job], outcome.answers[job], *output);
  Record(relation, outcome, *output);
  return output;
}

std::shared_ptr<Output> Stages::RunByHash(Relation relation, const Expressions& keys, std::string wanted) {
  return Run(std::move(relation),
             {.kind = Routing::Kind::kByHash, .buckets = ServerCount(), .wanted = std::move(wanted)}, keys);
}

std::shared_ptr<Output> Stages::RunTowards(const Distribution& target, Relation relation, const Expressions& keys) {
  if (keys.empty()) return Run(std::move(relation));
  if (target.partition) {
    Routing routing{.kind = Routing::Kind::kByPartition,
                    .buckets = ServerCount(),
                    .servers = cluster::Placement::NamesOf(servers_)};
    return Run(std::move(relation), std::move(routing), rollups::ListOf(PartitionOf(target, *keys[0])));
  }
  if (!target.ranges) return RunByHash(std::move(relation), keys);
  Routing routing{.kind = Routing::Kind::kByKeyRange,
                  .buckets = ServerCount(),
                  .ends = target.ranges->ends,
                  .owners = target.ranges->owners};
  auto key = duckdb::BoundCastExpression::AddCastToType(context_, keys[0]->Copy(), duckdb::LogicalType::BIGINT,
                                                        /*try_cast=*/true);
  return Run(std::move(relation), std::move(routing), rollups::ListOf(std::move(key)));
}

cluster::Workload Stages::DealScans(Relation& relation) const {
  cluster::Workload workload;
  for (SpreadScan& scan : relation.scans) {
    cluster::Dealt dealt = scan.ranges ? cluster::Dealt{scan.ranges->workload} : DealTablets(scan);
    scan.swapped = std::move(dealt.swapped);
    for (const auto& [owners, rows] : dealt.workload) workload[owners] += rows;
  }
  return workload;
}

cluster::Dealt Stages::DealTablets(const SpreadScan& scan) const {
  const catalog::TableSnapshot& table = TableOf(*scan.get);
  const cluster::PruneRequest request{subquery_.position, table.Definition().id, ConditionsOf(context_, *scan.get)};
  // The keys of a lookup have already gone to the primaries.
  const uint64_t least_excess = scan.keys ? UINT64_MAX / 2 : kLeastExcessShards * Options().shard_rows;
  return cluster::Deal(table, parts_.Prune(table, request), servers_, least_excess);
}

void Stages::Record(const Relation& relation, const cluster::RoundOutcome& outcome, const Output& output) {
  const bool is_local = !relation.is_spread && output.pieces.front().holder.term == parts_.membership.OwnTerm();
  uint64_t moved = is_local ? 0 : outcome.request_bytes;
  for (const Output::Piece& piece : output.pieces) moved += piece.answer.fetched_bytes;
  for (const cluster::Answer& answer : outcome.answers | std::views::join) moved += is_local ? 0 : answer.body.size();
  moved_bytes_ += moved;
  std::string line = fmt::format("Stage {} on {}: {}; {}, {} bytes moved", output.stage,
                                 is_local ? "the root" : Counted(outcome.answers.size(), "server", "servers"),
                                 fmt::join(relation.notes, ", "), Counted(output.rows, "row", "rows"), moved);
  if (outcome.backups > 0) line += ", " + Counted(outcome.backups, "backup", "backups");
  if (outcome.retries > 0) line += ", " + Counted(outcome.retries, "retry", "retries");
  report_.push_back(std::move(line));
}

void Stages::Carry(Output& output) {
  for (Output::Piece& piece : output.pieces) {
    if (!piece.answer.is_held) continue;
    for (uint32_t index = 0; index < piece.answer.buckets.size(); ++index) {
      InputReader reader(ReadingHere(), output.Select([&](const Output::Piece& other, uint32_t bucket) {
        return &other == &piece && bucket == index;
      }));
      for (; const std::optional<SharedBytes> message = reader.Next(); CheckCancelled()) {
        piece.answer.buckets[index].carried += message->view;
      }
    }
    piece.answer.is_held = false;
    query_->Release(piece.holder, piece.fragment);
  }
}

duckdb::vector<duckdb::Value> Stages::ValuesOf(const Output& output) {
  return InputReader(ReadingHere(), output.All()).Values(output.types);
}

Relation Stages::Reread(std::shared_ptr<const Output> output) const {
  const bool is_spread = output->pieces.size() > 1 && output->rows >= Options().shard_rows;
  return is_spread ? Relation::PiecesOf(std::move(output)) : Relation::AllOf(std::move(output));
}

Relation Stages::Gather(Relation relation) {
  return relation.is_spread ? Relation::AllOf(Run(std::move(relation))) : std::move(relation);
}

Relation Stages::Colocate(Relation relation, const Expressions& keys) {
  if (relation.KeepTogether(keys)) return relation;
  Expressions hashed;
  for (const ExpressionPointer& key : keys) {
    if (IsHashable(key->GetReturnType())) hashed.push_back(key->Copy());
  }
  if (hashed.empty() || relation.is_ordered) return Gather(std::move(relation));
  const std::shared_ptr<Output> output = RunByHash(std::move(relation), hashed);
  const uint32_t shards = ShardsFor(output->rows);
  return Relation::ShardsOf(output, shards, Distribution::ByHash(hashed, shards));
}

std::vector<std::string> Stages::Report(const Output& result) const {
  uint64_t moved = moved_bytes_ + fetched_bytes_;
  for (const Source& source : result.All().sources) moved += source.content.carried.empty() ? source.content.bytes : 0;
  std::vector<std::string> lines = report_;
  lines.push_back(fmt::format("Distributed: {} over {}, {} bytes moved", Counted(report_.size(), "stage", "stages"),
                              Counted(servers_.size(), "data server", "data servers"), moved));
  return lines;
}

}  // namespace fulmar::sql::distributed
