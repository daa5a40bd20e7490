#include "table/rewrite.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "catalog/buffer_segment.h"
#include "format/decode_rows.h"
#include "format/tablet_reader.h"
#include "table/row_order.h"

namespace fulmar::table {
namespace {

using format::Column;
using Rows = std::span<const uint32_t>;

void AppendLiveRows(const catalog::TableSnapshot& table, catalog::TabletPosition source,
                    const catalog::ColumnDefinition& column, Rows rows, Column& out) {
  if (const catalog::BufferSegment* segment = table.Segment(source)) return segment->ReadRows(column, rows, out);
  DecodeRows(table.Open(source)->Column(column.id, column.backfill), rows, out);
}

class Rewriter {
 public:
  Rewriter(const catalog::TableSnapshot& table, std::span<const catalog::TabletPosition> sources,
           const RewriteTools& tools)
      : table_(table), definition_(table.Definition()), sources_(sources), tools_(tools) {}

  Rewritten Run() && {
    size_t rows = 0;
    for (const catalog::TabletPosition source : sources_)
      rows += live_.emplace_back(LiveRowNumbers(table_, source)).size();
    if (rows > 0) {
      Read(rows);
      Sort();
      for (Rows rest = order_; !rest.empty();) {
        const size_t count = RowsInFirstPartition(rest);
        Cut(rest.first(count));
        rest = rest.subspan(count);
      }
      block_.reset();
    }
    return {std::move(tablets_), Places()};
  }

 private:
  void Read(size_t rows) {
    for (const catalog::ColumnDefinition& column : definition_.columns) {
      Column& values = block_->columns.emplace_back(column.backfill.EmptyCopy());
      values.values.reserve(rows);
      for (size_t index = 0; index < sources_.size(); ++index) {
        if (live_[index].empty()) continue;
        AppendLiveRows(table_, sources_[index], column, live_[index], values);
        tools_.pace();
      }
      bytes_ += values.MemoryBytes();
    }
    if (!definition_.partition_by.empty()) {
      block_->partition = tools_.partition(table_.SharedDefinition(), block_->columns);
    }
  }

  void Sort() {
    std::vector<const Column*> keys;
    for (const Column& level : block_->partition) keys.push_back(&level);
    for (const format::ColumnId id : definition_.sorted_by)
      keys.push_back(&block_->columns[definition_.PositionOf(id)]);
    order_ = OrderRows(keys, block_->Rows(), tools_.pace);
  }

  size_t RowsInFirstPartition(Rows rows) const {
    const auto is_in_first = [&](uint32_t row) {
      return std::ranges::all_of(block_->partition, [&](const Column& level) {
        return std::is_eq(format::Compare(level, rows.front(), level, row));
      });
    };
    return std::ranges::partition_point(rows, is_in_first) - rows.begin();
  }

  size_t BytesOf(Rows rows) const {
    const auto is_number = [](const Column& column) {
      return column.kind == format::Kind::kInteger || column.kind == format::Kind::kReal;
    };
    if (std::ranges::all_of(block_->columns, is_number)) return bytes_ / order_.size() * rows.size();
    size_t bytes = 0;
    RowSlice slice{.block = block_};
    for (const uint32_t row : rows) {
      slice.begin = row;
      slice.end = size_t{row} + 1;
      bytes += slice.Bytes();
    }
    return bytes;
  }

  // The fewest tablets that could hold the rows.
  size_t TabletsNeeded(Rows rows) const {
    const size_t by_rows = (rows.size() - 1) / definition_.tablet_rows + 1;
    if (TabletsBySize(rows.size(), bytes_) == 1) return by_rows;
    return std::clamp(TabletsBySize(rows.size(), BytesOf(rows)), by_rows, rows.size());
  }

  size_t TabletsBySize(size_t rows, size_t bytes) const {
    return std::max((bytes - 1) / format::kDefaultTabletBytes,
                    (MemoryToRewrite(rows, bytes) - 1) / tools_.tablet_memory) +
           1;
  }

  // Equal shares of the rows may be unequal in bytes, so each is looked at again.
  void Cut(Rows rows) {
    const size_t count = TabletsNeeded(rows);
    if (count == 1) return Store(rows);
    for (size_t piece = 0; piece < count; ++piece) {
      const size_t begin = rows.size() * piece / count;
      Cut(rows.subspan(begin, rows.size() * (piece + 1) / count - begin));
    }
  }

  void Store(Rows rows) {
    Partition partition = RowSlice{block_, rows.front(), size_t{rows.front()} + 1}.PartitionOfFirstRow();
    const bool is_all = rows.size() == order_.size();
    const bool is_run = rows.back() - rows.front() + size_t{1} == rows.size() && std::ranges::is_sorted(rows);
    std::vector<Column> columns;
    for (Column& source : block_->columns) {
      Column& column = columns.emplace_back(source.EmptyCopy());
      if (is_all && is_run) {
        std::swap(column, source);
      } else if (is_run) {
        column.Append(source, rows.front(), rows.front() + rows.size());
      } else {
        column.Append(source, rows);
      }
      tools_.pace();
    }
    tablets_.push_back(tools_.store(format::EncodeTablet(layout_, std::move(columns)), std::move(partition)));
    tools_.pace();
  }

  std::vector<std::vector<uint32_t>> Places() const {
    std::vector<uint32_t> new_numbers(order_.size());
    for (size_t number = 0; number < order_.size(); ++number)
      new_numbers[order_[number]] = static_cast<uint32_t>(number);
    auto next = new_numbers.begin();
    std::vector<std::vector<uint32_t>> places;
    for (size_t index = 0; index < sources_.size(); ++index) {
      std::vector<uint32_t>& place = places.emplace_back(table_.TabletRows(sources_[index]), Rewritten::kDropped);
      for (const uint32_t row : live_[index]) place[row] = *next++;
    }
    return places;
  }

  const catalog::TableSnapshot& table_;
  const catalog::TableDefinition& definition_;
  const format::TabletLayout layout_ = definition_.Layout();
  std::span<const catalog::TabletPosition> sources_;
  const RewriteTools& tools_;
  // For each source.
  std::vector<std::vector<uint32_t>> live_;
  // The live rows of all sources, one source after another, and the order in which they are stored.
  std::shared_ptr<RowBlock> block_ = std::make_shared<RowBlock>();
  size_t bytes_ = 0;
  std::vector<uint32_t> order_;
  std::vector<catalog::TabletRecord> tablets_;
};

}  // namespace

std::vector<uint32_t> LiveRowNumbers(const catalog::TableSnapshot& table, catalog::TabletPosition source) {
  const catalog::RowSet& dead = table.Dead(source);
  const size_t rows = table.TabletRows(source);
  std::vector<uint32_t> live(rows - dead.Count());
  auto next = live.begin();
  uint32_t begin = 0;
  dead.ForEach([&](size_t row) {
    while (begin < row) *next++ = begin++;
    ++begin;
  });
  std::iota(next, live.end(), begin);
  return live;
}

Rewritten Rewrite(const catalog::TableSnapshot& table, std::span<const catalog::TabletPosition> sources,
                  const RewriteTools& tools) {
  return Rewriter(table, sources, tools).Run();
}

}  // namespace fulmar::table
