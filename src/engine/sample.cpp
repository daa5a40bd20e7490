#include "engine/sample.h"

#include <algorithm>

#include "engine/scan.h"

namespace fulmar::engine {
namespace {

// Each one's dictionaries may have to be tested whole.
constexpr size_t kMostTablets = 4;
constexpr size_t kMostBlocks = 48;
constexpr size_t kRowsOfSampledBlock = 256;

// The middle of one of `count` equal parts of `size`.
size_t Middle(size_t part, size_t count, size_t size) { return (2 * part + 1) * size / (2 * count); }

double PassingShare(Evaluator& evaluator, NodeId filter, size_t most_blocks) {
  const size_t all_blocks = format::BlockCount(evaluator.Tablet()->Rows());
  const size_t blocks = std::min(all_blocks, most_blocks);
  size_t tested = 0;
  size_t passed = 0;
  for (size_t part = 0; part < blocks; ++part) {
    evaluator.SetBlock(Middle(part, blocks, all_blocks));
    const size_t count = std::min(evaluator.BlockRows(), blocks < all_blocks ? kRowsOfSampledBlock : SIZE_MAX);
    tested += count;
    if (!evaluator.MayMatch(filter)) continue;
    format::RowMask rows = format::RowMask::First(count);
    evaluator.Keep(filter, rows);
    passed += rows.Count();
  }
  // Finding none shows only that they are rare.
  return std::max(static_cast<double>(passed), 0.5) / static_cast<double>(std::max<size_t>(tested, 1));
}

}  // namespace

double EstimateRows(const Program& program, NodeId filter, std::vector<catalog::Condition> conditions) {
  const Scan scan(program, filter, {.conditions = std::move(conditions)});
  const catalog::TableSnapshot& table = program.Table();
  const std::vector<catalog::TabletPosition>& tablets = scan.Tablets();
  double rows = 0;
  for (const catalog::TabletPosition tablet : tablets) rows += static_cast<double>(table.TabletRows(tablet));
  if (rows == 0 || program.Conjuncts(filter).empty()) return rows;

  Evaluator evaluator(program);
  const size_t count = std::min(tablets.size(), kMostTablets);
  double sampled = 0;
  double passing = 0;
  for (size_t part = 0; part < count; ++part) {
    evaluator.SetTablet(table.Open(tablets[Middle(part, count, tablets.size())]));
    const auto tablet_rows = static_cast<double>(evaluator.Tablet()->Rows());
    sampled += tablet_rows;
    passing += tablet_rows * PassingShare(evaluator, filter, kMostBlocks / count);
  }
  return rows * passing / sampled;
}

}  // namespace fulmar::engine
