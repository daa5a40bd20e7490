#include "engine/first_rows.h"

#include <algorithm>
#include <utility>

namespace fulmar::engine {

using format::RowMask;

FirstRows::FirstRows(const format::ColumnReader& column) : column_(column), is_null_new_(column.HasNulls()) {
  const format::Interval range = column.Range();
  if (range.Empty() || (column.GetKind() != format::Kind::kInteger && !column.HasTextDictionary())) return;
  least_code_ = column.Values().CodeOfValue(range.low);
  const uint64_t span = format::Distance(least_code_, column.Values().CodeOfValue(range.high));
  if (span >= column.Rows() / 2) return;
  new_codes_ = span + 1;
  is_new_.assign(new_codes_ + 1, 1);
}

void FirstRows::Keep(size_t block, RowMask& rows) {
  if (is_new_.empty()) return;
  RowMask valid = rows;
  column_.KeepValid(block, valid);
  rows -= valid;
  if (rows.Any() && !std::exchange(is_null_new_, false)) rows = {};

  format::BlockArray<uint32_t> codes;
  column_.Values().Codes().DecodeNarrow(block, least_code_, codes.data());
  uint8_t* const is_new = is_new_.data();
  const auto stray = static_cast<uint32_t>(is_new_.size() - 1);
  for (size_t word = 0; word < RowMask::kWords; ++word) {
    uint64_t firsts = 0;
    for (uint64_t rest = valid.words[word]; rest != 0; rest &= rest - 1) {
      const uint32_t code = std::min(codes[word * 64 + std::countr_zero(rest)], stray);
      firsts |= rest & -rest & -uint64_t{std::exchange(is_new[code], 0)};
    }
    rows.words[word] |= firsts;
    new_codes_ -= std::min<size_t>(new_codes_, std::popcount(firsts));
  }
}

}  // namespace fulmar::engine
