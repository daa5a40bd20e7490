#include <duckdb/planner/operator/logical_comparison_join.hpp>

#include "sql/distributed/estimate.h"
#include "sql/distributed/join_side.h"
#include "sql/distributed/planner.h"

namespace fulmar::sql::distributed {
namespace {

using duckdb::JoinType;
using duckdb::LogicalOperatorType;
using KeyChoice = JoinSide::KeyChoice;

constexpr uint64_t kMostInlinedRows = 1000;
constexpr uint64_t kMostInlinedBytes = uint64_t{16} << 20;
constexpr uint64_t kMostLookupKeys = 1'000'000;
// With fewer, most blocks of the table would be read in any case.
constexpr uint64_t kLeastRowsForALookupKey = 500;
constexpr uint64_t kMostBroadcastBytes = uint64_t{256} << 20;
constexpr uint64_t kMostBloomKeys = 8'000'000;

constexpr double kUsualRowBytes = 16;

// About in nanoseconds, as measured on TPC-H. Only their ratios matter.
namespace cost {
// Sent to one more server, and built into its hash table.
constexpr double kCopiedRow = 40;
constexpr double kCopiedByte = 1.5;
constexpr double kShuffledRow = 20;
// Tested with a Bloom filter.
constexpr double kTestedRow = 4;
// Put into one, together with the shuffling of the rows that match it.
constexpr double kBloomKey = 60;
}  // namespace cost

bool IsAnyOf(JoinType type, std::initializer_list<JoinType> types) { return std::ranges::count(types, type) > 0; }

class JoinPlanner {
 public:
  JoinPlanner(Stages& stages, OperatorPointer join, Relation left, Relation right)
      : stages_(stages), join_(std::move(join)), left_{std::move(left)}, right_{std::move(right)} {
    using enum JoinType;
    if (join_->type != LogicalOperatorType::LOGICAL_CROSS_PRODUCT) type_ = join_->Cast<duckdb::LogicalJoin>().join_type;
    const bool is_as_of = join_->type == LogicalOperatorType::LOGICAL_ASOF_JOIN;
    left_.may_replicate = !is_as_of && IsAnyOf(type_, {INNER, RIGHT, RIGHT_SEMI, RIGHT_ANTI});
    right_.may_replicate = IsAnyOf(type_, {INNER, LEFT, SEMI, ANTI, MARK, SINGLE});
    left_.may_filter = IsAnyOf(type_, {INNER, RIGHT, SEMI, RIGHT_SEMI, RIGHT_ANTI});
    right_.may_filter = IsAnyOf(type_, {INNER, LEFT, SEMI, ANTI, SINGLE, RIGHT_SEMI});
    // A mark depends on whether any row at all has a NULL key.
    if ((is_as_of || join_->type == LogicalOperatorType::LOGICAL_COMPARISON_JOIN) && type_ != MARK) FindKeys();
  }

  Relation Plan() && {
    if (!left_.relation.is_spread && !right_.relation.is_spread) return Finish("local");
    const bool is_left_smaller = ShouldLeftGoFirst();
    JoinSide& smaller = is_left_smaller ? left_ : right_;
    JoinSide& larger = is_left_smaller ? right_ : left_;
    const JoinStrategy forced = stages_.Options().join_strategy;
    if (IsPossible(forced, smaller, larger)) return RunFirst(smaller, larger, forced);
    if (IsPossible(forced, larger, smaller)) return RunFirst(larger, smaller, forced);

    if (Copartition()) return Finish(NameOf(JoinStrategy::kCopartitioned));
    const bool is_known_to_be_small = !smaller.relation.is_spread && smaller.relation.is_repeatable;
    if (smaller.may_replicate && (is_known_to_be_small || left_.keys.empty())) return Broadcast(smaller);
    if (!left_.keys.empty()) return RunFirst(smaller, larger, JoinStrategy::kAuto);
    if (larger.may_replicate && smaller.relation.is_spread) return Broadcast(larger);
    for (JoinSide* side : {&left_, &right_}) side->relation = stages_.Gather(std::move(side->relation));
    return Finish("local");
  }

 private:
  void FindKeys() {
    for (const duckdb::JoinCondition& condition : join_->Cast<duckdb::LogicalComparisonJoin>().conditions) {
      if (!condition.IsComparison()) continue;
      const bool matches_null = condition.GetComparisonType() == duckdb::ExpressionType::COMPARE_NOT_DISTINCT_FROM;
      if (!matches_null && condition.GetComparisonType() != duckdb::ExpressionType::COMPARE_EQUAL) continue;
      const duckdb::LogicalType& type = condition.GetLHS().GetReturnType();
      if (!IsHashable(type) || type != condition.GetRHS().GetReturnType()) continue;
      left_.keys.push_back(condition.GetLHS().Copy());
      right_.keys.push_back(condition.GetRHS().Copy());
      left_.matches_null.push_back(matches_null);
    }
    right_.matches_null = left_.matches_null;
  }

  // DuckDB puts the side that it expects to be smaller on the right. But a large side that has all rows of its table
  // tells nothing of the other, and is itself better cut down first.
  bool ShouldLeftGoFirst() const {
    if (!left_.relation.is_spread || !right_.relation.is_spread) return !left_.relation.is_spread;
    if (left_.keys.empty() || !right_.may_filter || left_.PlacingKeys()) return false;
    const double right_rows = ExpectedRows(right_);
    if (2 * ExpectedRows(left_) < right_rows) return true;
    return left_.relation.is_filtered && !right_.relation.is_filtered &&
           !IsBroadcastCheaper(right_rows, right_rows * kUsualRowBytes, /*reduces=*/false, left_);
  }

  // For those that begin with running one side.
  static bool IsPossible(JoinStrategy strategy, const JoinSide& first, JoinSide& second) {
    if (strategy == JoinStrategy::kShuffle) return !first.keys.empty();
    if (!second.relation.is_spread) return false;
    if (strategy == JoinStrategy::kBroadcast) return first.may_replicate;
    if (strategy == JoinStrategy::kPipelined) return first.may_replicate || second.FindScanKey();
    return strategy == JoinStrategy::kLookup && second.SpreadScanOf(second.FindScanKey()) != nullptr;
  }

  // Whether rows that match are on the same server, which it brings about if no row has to move for that.
  bool Copartition() {
    if (!HaveLikeDistributions()) return false;
    const Distribution& left = left_.relation.distribution;
    const Distribution& right = right_.relation.distribution;
    if (!left.ranges) return true;
    if (!left.is_offer && !right.is_offer) return left.ranges->table == right.ranges->table;
    const bool left_leads = !left.is_offer || (right.is_offer && left.ranges->rows >= right.ranges->rows);
    const std::shared_ptr<const KeyRanges> ranges = left_leads ? left.ranges : right.ranges;
    for (JoinSide* side : {&left_, &right_}) side->relation.PlaceByRanges(ranges);
    return true;
  }

  bool HaveLikeDistributions() const {
    const Distribution& left = left_.relation.distribution;
    const Distribution& right = right_.relation.distribution;
    if (!left_.relation.is_spread || !right_.relation.is_spread || left.scheme.empty() || left.scheme != right.scheme)
      return false;
    return std::ranges::all_of(std::views::iota(size_t{0}, left.keys.size()), [&](size_t placing) {
      return std::ranges::any_of(std::views::iota(size_t{0}, left_.keys.size()), [&](size_t key) {
        const std::optional<Distribution::Steps> steps = left.StepsTo(placing, *left_.keys[key]);
        return steps && steps == right.StepsTo(placing, *right_.keys[key]);
      });
    });
  }

  Relation Broadcast(JoinSide& side) {
    Relation& relation = side.relation;
    if (relation.is_spread || !relation.is_repeatable) relation = Relation::AllOf(stages_.Run(std::move(relation)));
    return Finish(NameOf(JoinStrategy::kBroadcast));
  }

  // Runs one side, dealt out as a shuffle would need it, and goes on as its size suggests.
  Relation RunFirst(JoinSide& first, JoinSide& second, JoinStrategy strategy) {
    // A strategy that is forced is run plainly.
    if (strategy != JoinStrategy::kAuto && second.relation.distribution.is_offer) second.relation.distribution = {};
    const std::optional<KeyChoice> placing = second.PlacingKeys();
    KeyChoice all(first.keys.size());
    std::iota(all.begin(), all.end(), 0);
    const KeyChoice choice = placing ? *placing : first.PlacingKeys().value_or(all);
    const std::shared_ptr<Output> rows = stages_.RunTowards(placing ? second.relation.distribution : Distribution(),
                                                            std::move(first.relation), first.Keys(choice));
    const std::optional<JoinSide::ScanKey> scan_key = second.FindScanKey();
    if (rows->rows == 0 && second.may_filter && strategy == JoinStrategy::kAuto) return SkipSecond(first, rows, second);

    const bool is_adaptive = strategy == JoinStrategy::kAuto || !IsWithinLimits(strategy, *rows);
    if (is_adaptive) strategy = Choose(first, *rows, second);
    if (strategy == JoinStrategy::kPipelined) stages_.Carry(*rows);
    if (strategy == JoinStrategy::kPipelined && scan_key) InlineKeys(stages_, first, rows, *scan_key);
    const bool replicates =
        first.may_replicate && (strategy == JoinStrategy::kBroadcast || strategy == JoinStrategy::kPipelined);
    if (placing && !replicates) second.relation.PlaceByRanges(second.relation.distribution.ranges);
    if (strategy == JoinStrategy::kLookup) SendKeys(stages_, first, rows, *scan_key, *second.SpreadScanOf(scan_key));

    if (replicates) {
      first.relation = Relation::AllOf(rows);
    } else if (placing) {
      const Distribution& target = second.relation.distribution;
      first.relation = Relation::ShardsOf(rows, target.shards > 0 ? target.shards : stages_.ServerCount(),
                                          target.By(first.Keys(choice)));
    } else if (is_adaptive && strategy == JoinStrategy::kShuffle) {
      return ReduceAndShuffle(first, rows, second, choice);
    } else {
      Shuffle(first, rows, second, stages_.RunByHash(std::move(second.relation), second.Keys(choice)), choice);
    }
    return Finish(NameOf(strategy));
  }

  // So little may be left of the second side that it is better to copy that.
  Relation ReduceAndShuffle(JoinSide& first, const std::shared_ptr<Output>& rows, JoinSide& second,
                            const KeyChoice& choice) {
    std::string wanted;
    if (CanReduce(*rows, second)) {
      const std::optional<JoinSide::ScanKey> scan_key = second.FindScanKey();
      if (scan_key && scan_key->column.IsSorted()) InlineKeyRange(stages_, first, rows, *scan_key);
      wanted = BloomFilterOf(stages_, rows, first.Keys(choice));
    }
    const std::shared_ptr<Output> others =
        stages_.RunByHash(std::move(second.relation), second.Keys(choice), std::move(wanted));
    if (second.may_replicate && others->bytes * stages_.ServerCount() < rows->bytes) {
      first.relation = Relation::PiecesOf(rows);
      second.relation = Relation::AllOf(others);
      return Finish(NameOf(JoinStrategy::kBroadcast));
    }
    Shuffle(first, rows, second, others, choice);
    return Finish(NameOf(JoinStrategy::kShuffle));
  }

  void Shuffle(JoinSide& first, const std::shared_ptr<Output>& rows, JoinSide& second,
               const std::shared_ptr<Output>& others, const KeyChoice& choice) const {
    const uint32_t shards = stages_.ShardsFor(rows->rows + others->rows);
    first.relation = Relation::ShardsOf(rows, shards, Distribution::ByHash(first.Keys(choice), shards));
    second.relation = Relation::ShardsOf(others, shards, Distribution::ByHash(second.Keys(choice), shards));
  }

  Relation SkipSecond(JoinSide& first, const std::shared_ptr<Output>& rows, JoinSide& second) {
    first.relation = Relation::AllOf(rows);
    second.relation = {.plan = duckdb::make_uniq<duckdb::LogicalEmptyResult>(std::move(second.relation.plan))};
    return Finish("empty");
  }

  static bool IsWithinLimits(JoinStrategy strategy, const Output& rows) {
    if (strategy == JoinStrategy::kPipelined) return rows.bytes <= kMostInlinedBytes;
    return strategy != JoinStrategy::kLookup || rows.rows <= kMostLookupKeys;
  }

  JoinStrategy Choose(const JoinSide& first, const Output& rows, JoinSide& second) const {
    const auto suits = [&](JoinStrategy strategy) {
      return IsPossible(strategy, first, second) && IsWithinLimits(strategy, rows);
    };
    if (rows.rows <= std::min(kMostInlinedRows, stages_.Options().shard_rows) && suits(JoinStrategy::kPipelined))
      return JoinStrategy::kPipelined;
    if (suits(JoinStrategy::kLookup)) {
      const ScanColumn column = second.FindScanKey()->column;
      if (column.IsSorted() && rows.rows * kLeastRowsForALookupKey <= TableOf(*column.get).Rows())
        return JoinStrategy::kLookup;
    }
    const bool is_cheaper = IsBroadcastCheaper(static_cast<double>(rows.rows), static_cast<double>(rows.bytes),
                                               CanReduce(rows, second), second);
    const bool broadcasts = first.keys.empty() || (is_cheaper && rows.bytes <= kMostBroadcastBytes);
    return broadcasts && suits(JoinStrategy::kBroadcast) ? JoinStrategy::kBroadcast : JoinStrategy::kShuffle;
  }

  bool IsBroadcastCheaper(double rows, double bytes, bool reduces, const JoinSide& other) const {
    if (rows < static_cast<double>(stages_.Options().shard_rows)) return true;
    if (other.PlacingKeys()) return false;
    const double copies = (stages_.ServerCount() - 1) * (cost::kCopiedRow * rows + cost::kCopiedByte * bytes);
    return copies < (reduces ? cost::kTestedRow * ExpectedRows(other) + cost::kBloomKey * rows
                             : cost::kShuffledRow * ExpectedRows(other));
  }

  static bool CanReduce(const Output& rows, const JoinSide& other) {
    return rows.is_filtered && rows.rows <= kMostBloomKeys && other.may_filter && other.relation.is_spread &&
           2 * static_cast<double>(rows.rows) < ExpectedRows(other);
  }

  static double ExpectedRows(const JoinSide& side) { return EstimateOf(*side.relation.plan).expected; }

  // A side whose columns may be made NULL no longer tells where a row is.
  Distribution DistributionOfResult() const {
    const Relation& left = left_.relation;
    const Relation& right = right_.relation;
    Distribution result = left.is_spread ? left.distribution : right.distribution;
    for (size_t placing = 0; placing < result.keys.size(); ++placing) {
      std::vector<Distribution::Column>& columns = result.keys[placing];
      if (left.is_spread && duckdb::IsRightOuterJoin(type_)) columns.clear();
      if (left.is_spread && right.is_spread && !IsAnyOf(type_, {JoinType::LEFT, JoinType::OUTER, JoinType::SINGLE})) {
        std::ranges::copy(right.distribution.keys[placing], std::back_inserter(columns));
      }
      if (type_ == JoinType::INNER) AddEqualColumns(result, placing);
    }
    return result;
  }

  void AddEqualColumns(Distribution& distribution, size_t placing) const {
    for (size_t key = 0; key < left_.keys.size(); ++key) {
      for (const auto& [known, other] : {std::pair{&left_, &right_}, {&right_, &left_}}) {
        const std::optional<Distribution::Steps> steps = distribution.StepsTo(placing, *known->keys[key]);
        if (!steps || other->keys[key]->GetExpressionClass() != duckdb::ExpressionClass::BOUND_COLUMN_REF) continue;
        distribution.keys[placing].push_back(
            {other->keys[key]->Cast<duckdb::BoundColumnRefExpression>().Binding(), *steps});
      }
    }
  }

  Relation Finish(std::string_view strategy) {
    Distribution distribution = DistributionOfResult();
    Relation result = std::move(left_.relation);
    result.is_ordered &= result.is_spread || !right_.relation.is_spread;
    result.is_repeatable &= join_->type != LogicalOperatorType::LOGICAL_ASOF_JOIN;
    result.distribution = std::move(distribution);
    result.PutUnder(std::move(join_));
    result.Adopt(std::move(right_.relation));
    result.notes.push_back(fmt::format("{} join", strategy));
    return result;
  }

  Stages& stages_;
  OperatorPointer join_;
  JoinType type_ = JoinType::INNER;
  JoinSide left_;
  JoinSide right_;
};

}  // namespace

Relation PlanJoin(Stages& stages, OperatorPointer join, Relation left, Relation right) {
  return JoinPlanner(stages, std::move(join), std::move(left), std::move(right)).Plan();
}

}  // namespace fulmar::sql::distributed
