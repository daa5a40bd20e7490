#include "engine/scan.h"

#include <algorithm>
#include <utility>

#include "base/priority.h"
#include "engine/index_search.h"

namespace fulmar::engine {
namespace {

using format::kBlockRows;

constexpr size_t kMinMorselBlocks = 16;
// Several morsels for each thread even out their finishing times.
constexpr size_t kMorselsPerThread = 16;

// Calls visit(column, values) for each set that the filter requires of one of the table's own columns.
template <typename Visit>
void ForEachColumnSet(const Program& program, NodeId filter, Visit visit) {
  for (const NodeId id : program.Conjuncts(filter)) {
    const Node& node = program[id];
    if (TestsColumn(program, id) && program[node.inputs[0]].path.empty()) visit(node.inputs[0], node.values);
  }
}

}  // namespace

std::vector<catalog::Condition> ColumnConditions(const Program& program, NodeId filter) {
  std::vector<catalog::Condition> conditions;
  ForEachColumnSet(program, filter, [&](NodeId column, const format::ValueSet& values) {
    conditions.push_back({.index = program.ColumnOf(column).id, .values = values});
  });
  return conditions;
}

Scan::Scan(const Program& program, NodeId filter, ScanOptions options)
    : program_(program), filter_(filter), options_(std::move(options)) {
  std::ranges::move(ColumnConditions(program, filter), std::back_inserter(options_.conditions));
  const catalog::TableSnapshot& table = program.Table();
  if (!program.NeverHolds(filter)) tablets_ = table.Prune(options_.conditions);
  if (options_.reverse) std::ranges::reverse(tablets_);

  uint64_t rows = 0;
  for (const catalog::TabletPosition tablet : tablets_) rows += table.TabletRows(tablet);
  const size_t even_share = format::BlockCount(rows) / (options_.threads * kMorselsPerThread);
  const size_t blocks = options_.threads == 1 ? options_.morsel_blocks : std::max(even_share, kMinMorselBlocks);
  morsel_rows_ = std::min(blocks, options_.morsel_blocks) * kBlockRows;
  for (const catalog::TabletPosition tablet : tablets_) {
    morsel_count_ += (table.TabletRows(tablet) + morsel_rows_ - 1) / morsel_rows_;
  }
  counts_.tablets_pruned_by_metadata = table.TabletCount() - tablets_.size();
  counts_.rows_pruned = table.Rows() + table.DeadRows() - rows;
}

std::vector<Scan::Begun>::iterator Scan::Choose(std::optional<catalog::TabletPosition> last) {
  const auto own = options_.in_any_order ? std::ranges::find(begun_, last, &Begun::tablet) : begun_.begin();
  if (own != begun_.end()) return own;
  if (next_tablet_ == tablets_.size()) {
    return std::ranges::max_element(begun_, {}, [](const Begun& one) { return one.pieces - one.next_piece; });
  }
  const catalog::TabletPosition tablet = tablets_[next_tablet_++];
  return begun_.insert(begun_.end(), {tablet, (program_.Table().TabletRows(tablet) + morsel_rows_ - 1) / morsel_rows_});
}

std::optional<Scan::Morsel> Scan::Next(std::optional<catalog::TabletPosition> last, ScanCounts& finished) {
  options_.check_cancelled();
  const std::scoped_lock lock(mutex_);
  counts_.tablets_pruned_by_bloom_filter += finished.tablets_pruned_by_bloom_filter;
  counts_.tablets_read += finished.tablets_read;
  counts_.rows_pruned += finished.rows_pruned;
  counts_.rows_read += finished.rows_read;
  for (const auto& [index, tablets] : finished.tablets_by_index) counts_.tablets_by_index[index] += tablets;
  finished = {};
  const auto chosen = Choose(last);
  if (chosen == begun_.end()) return std::nullopt;

  const auto [tablet, pieces, piece] = *chosen;
  if (++chosen->next_piece >= pieces) begun_.erase(chosen);
  const size_t begin = (options_.reverse ? pieces - 1 - piece : piece) * morsel_rows_;
  return Morsel{next_number_++, tablet, {begin, std::min(begin + morsel_rows_, program_.Table().TabletRows(tablet))}};
}

void Scan::ReadAheadOf(const format::TabletReader& tablet) {
  const std::vector<format::ColumnId> cold = tablet.TakeFirstUses();
  if (cold.empty()) return;
  const std::scoped_lock lock(mutex_);
  read_ahead_.Note(program_.Table(), tablets_, next_tablet_, cold);
}

double Scan::Progress() const {
  const std::scoped_lock lock(mutex_);
  return morsel_count_ == 0 ? 1 : static_cast<double>(next_number_) / static_cast<double>(morsel_count_);
}

ScanCounts Scan::Counts() const {
  const std::scoped_lock lock(mutex_);
  return counts_;
}

bool ScanCursor::NextMorsel() {
  while (true) {
    if (open_tablet_ && scan_.options_.reads_ahead) scan_.ReadAheadOf(*evaluator_.Tablet());
    const std::optional<Scan::Morsel> morsel = scan_.Next(open_tablet_, counts_);
    if (!morsel) return false;
    morsel_ = *morsel;
    if (open_tablet_ != morsel_.tablet) OpenTablet();
    if (morsel_.rows.begin == 0) {
      ++(candidates_ ? counts_.tablets_read : counts_.tablets_pruned_by_bloom_filter);
      for (const catalog::IndexDefinition* index : indexes_) ++counts_.tablets_by_index[index->name];
    }
    const format::RowRange candidates = candidates_.value_or(format::RowRange{});
    remaining_.begin = std::max(morsel_.rows.begin, candidates.begin);
    remaining_.end = std::max(remaining_.begin, std::min(morsel_.rows.end, candidates.end));
    counts_.rows_pruned += morsel_.rows.Size() - remaining_.Size();
    morsel_.rows = remaining_;
    if (remaining_.Size() > 0) return true;
  }
}

void ScanCursor::OpenTablet() {
  const Program& program = scan_.program_;
  restriction_filter_.reset();
  evaluator_.SetTablet(program.Table().Open(morsel_.tablet));
  open_tablet_ = morsel_.tablet;
  dead_ = &program.Table().Dead(morsel_.tablet);
  candidates_.reset();
  indexes_.clear();
  if (!BloomFiltersAllow()) return;
  candidates_ = evaluator_.Tablet()->Search([&](format::ColumnId id) {
    const format::ValueSet* wanted = nullptr;
    ForEachColumnSet(program, scan_.filter_, [&](NodeId column, const format::ValueSet& values) {
      if (program.ColumnOf(column).id == id) wanted = &values;
    });
    return wanted;
  });
  if (candidates_->Size() > 0) evaluator_.SearchIndexes(scan_.filter_, indexes_);
}

bool ScanCursor::BloomFiltersAllow() { return engine::BloomFiltersAllow(scan_.program_, evaluator_, scan_.filter_); }

bool ScanCursor::NextBlock() {
  while (remaining_.Size() > 0) {
    const size_t block = (scan_.options_.reverse ? remaining_.end - 1 : remaining_.begin) / kBlockRows;
    const size_t first = block * kBlockRows;
    const format::RowRange rows{std::max(remaining_.begin, first), std::min(remaining_.end, first + kBlockRows)};
    if (scan_.options_.reverse) {
      remaining_.end = rows.begin;
    } else {
      remaining_.begin = rows.end;
    }
    evaluator_.SetBlock(block);
    if (FilterBlock({rows.begin - first, rows.end - first})) return true;
  }
  return false;
}

bool ScanCursor::FilterBlock(format::RowRange rows) {
  if (restricted_column_ && restriction_filter_ == nullptr) {
    restriction_filter_ = std::make_unique<format::ColumnFilter>(evaluator_.Column(*restricted_column_), restriction_);
  }
  const size_t block = evaluator_.Block();
  if ((restriction_filter_ && !restriction_filter_->MayMatch(block)) || !evaluator_.MayMatch(scan_.filter_)) {
    counts_.rows_pruned += rows.Size();
    return false;
  }
  GiveWay();
  counts_.rows_read += rows.Size();
  rows_.words.fill(~uint64_t{0});
  rows_.ClearRange(rows.end, kBlockRows);
  rows_.ClearRange(0, rows.begin);
  if (const format::RowMask* dead = dead_->Block(block)) rows_ -= *dead;
  const bool restriction_is_cheap = restriction_filter_ && !restriction_filter_->TestsEachString();
  if (restriction_is_cheap) restriction_filter_->Keep(block, rows_);
  if (rows_.Any()) evaluator_.Keep(scan_.filter_, rows_);
  if (restriction_filter_ && !restriction_is_cheap) restriction_filter_->Keep(block, rows_);
  return rows_.Any();
}

void ScanCursor::Restrict(NodeId column, format::ValueSet values) {
  if (restricted_column_ == column && restriction_ == values) return;
  restriction_filter_.reset();
  restricted_column_ = column;
  restriction_ = std::move(values);
}

}  // namespace fulmar::engine
