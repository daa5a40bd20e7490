#include "engine/first_rows.h"

#include <gtest/gtest.h>

#include <set>

#include "format/one_column.h"
#include "random_columns.h"
#include "simd_targets.h"

namespace fulmar::engine {
namespace {

using format::Column;
using format::kBlockRows;
using format::RowMask;
using Values = std::multiset<std::optional<format::Key>>;

void AddValues(const Column& column, size_t block, const RowMask& rows, Values& values) {
  for (size_t row = block * kBlockRows; row < (block + 1) * kBlockRows; ++row) {
    if (rows.Test(row % kBlockRows))
      values.insert(column.IsNull(row) ? std::nullopt : std::optional(column.KeyAt(row)));
  }
}

// Returns whether it has kept each value only once.
bool Check(const Column& column, size_t rows_of_block) {
  const format::OneColumn stored(column);
  FirstRows firsts(stored.Reader());
  Values asked;
  Values kept;
  for (size_t block = 0; block < format::BlockCount(column.Rows()); ++block) {
    RowMask rows = RowMask::First(std::min(format::RowsInBlock(column.Rows(), block), rows_of_block));
    AddValues(column, block, rows, asked);
    if (firsts.IsComplete()) continue;
    firsts.Keep(block, rows);
    AddValues(column, block, rows, kept);
  }
  const std::set distinct(kept.begin(), kept.end());
  EXPECT_EQ(distinct, std::set(asked.begin(), asked.end()));
  return distinct.size() == kept.size();
}

TEST(FirstRows, LosesNoValueAndDropsRepeatsWhereValuesAreFew) {
  size_t exact = 0;
  for (uint64_t seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    RandomColumns random(seed);
    const Column column =
        random.Leaf(std::array{format::Kind::kInteger, format::Kind::kBytes, format::Kind::kReal}[seed % 3], 6500);
    bool is_exact = false;
    ForEachSimdTarget([&] { is_exact = Check(column, seed % 2 == 0 ? kBlockRows : 70); });
    exact += is_exact ? 1 : 0;
  }
  EXPECT_GT(exact, 10);
}

}  // namespace
}  // namespace fulmar::engine
