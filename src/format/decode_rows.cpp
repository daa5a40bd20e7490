#include "format/decode_rows.h"

#include <algorithm>
#include <vector>

namespace fulmar::format {
namespace {

// Calls visit(block, selection) for each block that ascending rows touch.
template <typename Visit>
void ForEachBlock(std::span<const uint32_t> rows, Visit visit) {
  BlockArray<uint16_t> storage;
  while (!rows.empty()) {
    const size_t block = rows.front() / kBlockRows;
    const size_t count = std::ranges::lower_bound(rows, (block + 1) * kBlockRows) - rows.begin();
    const bool is_prefix = rows[count - 1] % kBlockRows == count - 1;
    if (!is_prefix)
      std::ranges::transform(rows.first(count), storage.begin(), [](size_t row) { return row % kBlockRows; });
    visit(block, Selection{is_prefix ? nullptr : storage.data(), count});
    rows = rows.subspan(count);
  }
}

// Comes before the values, so it leaves `nulls` longer than they are.
void DecodeNulls(const ColumnReader& column, std::span<const uint32_t> rows, Column& out) {
  if (!column.HasNulls() && out.nulls.empty()) return;
  size_t next = out.Rows();
  out.nulls.resize(next + rows.size());
  if (!column.HasNulls()) return;
  ForEachBlock(rows, [&](size_t block, Selection selection) {
    RowMask valid = RowMask::First(kBlockRows);
    column.KeepValid(block, valid);
    for (size_t i = 0; i < selection.count; ++i) out.nulls[next++] = valid.Test(selection[i]) ? 0 : 1;
  });
}

void DecodeNumbers(const ColumnReader& column, std::span<const uint32_t> rows, Column& out) {
  BlockArray<int64_t> values;
  ForEachBlock(rows, [&](size_t block, Selection selection) {
    column.Values().Gather(block, selection, values.data());
    out.values.insert(out.values.end(), values.data(), values.data() + selection.count);
  });
}

void DecodeBytes(const ColumnReader& column, std::span<const uint32_t> rows, Column& out) {
  TextArena arena;
  BlockArray<std::string_view> texts;
  ForEachBlock(rows, [&](size_t block, Selection selection) {
    arena.Clear();
    column.GatherText(block, selection, arena, texts.data());
    for (size_t i = 0; i < selection.count; ++i) {
      if (!out.IsNull(out.Rows())) out.bytes.append(texts[i]);
      out.values.push_back(std::ssize(out.bytes));
    }
  });
}

void DecodeLists(const ColumnReader& column, std::span<const uint32_t> rows, Column& out) {
  Column& child = out.children[0];
  BlockArray<int64_t> ends;
  std::vector<uint32_t> elements;
  ForEachBlock(rows, [&](size_t block, Selection selection) {
    column.Values().Decode(block, ends.data());
    const int64_t block_begin = block == 0 ? 0 : column.Values().At(block * kBlockRows - 1);
    elements.clear();
    for (size_t i = 0; i < selection.count; ++i) {
      const size_t row = selection[i];
      for (int64_t element = row == 0 ? block_begin : ends[row - 1]; element < ends[row]; ++element) {
        elements.push_back(static_cast<uint32_t>(element));
      }
      out.values.push_back(static_cast<int64_t>(child.Rows() + elements.size()));
    }
    DecodeRows(column.Children()[0], elements, child);
  });
}

void DecodeStructs(const ColumnReader& column, std::span<const uint32_t> rows, Column& out) {
  out.values.resize(out.Rows() + rows.size());
  for (size_t field = 0; field < out.children.size(); ++field) {
    DecodeRows(column.Children()[field], rows, out.children[field]);
  }
}

}  // namespace

void DecodeRows(const ColumnReader& column, std::span<const uint32_t> rows, Column& out) {
  DecodeNulls(column, rows, out);
  switch (column.GetKind()) {
    case Kind::kInteger:
    case Kind::kReal:
      return DecodeNumbers(column, rows, out);
    case Kind::kBytes:
      return DecodeBytes(column, rows, out);
    case Kind::kList:
      return DecodeLists(column, rows, out);
    case Kind::kStruct:
      return DecodeStructs(column, rows, out);
  }
}

}  // namespace fulmar::format
