#include "format/tablet_reader.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "format/column_writer.h"
#include "format/tablet_writer.h"

namespace fulmar::format {
namespace {

SharedBytes EncodeRepeated(const Column& row, size_t rows) {
  ContainerWriter writer;
  WriteColumn(row, {.repeats = rows}, writer);
  return SharedBytes::Own(std::move(writer).Finish());
}

bool HasShapeOf(const ColumnReader& reader, const Column& column) {
  return reader.GetKind() == column.kind && std::ranges::equal(reader.Children(), column.children, HasShapeOf);
}

bool CanHold(const ColumnReader& reader, const Key& key) {
  if (std::holds_alternative<std::string>(key)) return reader.GetKind() == Kind::kBytes;
  return reader.GetKind() == Kind::kInteger || reader.GetKind() == Kind::kReal;
}

}  // namespace

TabletReader::TabletReader(std::string name, SharedBytes bytes) : container_(std::move(name), std::move(bytes)) {
  FooterCursor footer(container_, container_.Footer());
  rows_ = footer.Number();
  if (rows_ > kMaxTabletValues) footer.Fail("it has too many values");
  for (uint64_t count = footer.Number(); count > 0; --count)
    sort_key_.push_back(static_cast<ColumnId>(footer.Number()));
  for (uint64_t count = footer.Number(); count > 0; --count) {
    StoredColumn& column = stored_.emplace_back();
    column.id = static_cast<ColumnId>(footer.Number());
    // The catalog's name and type are the current ones. These make the file readable without it.
    column.name = footer.Text();
    column.sql_type = footer.Text();
    column.footer_entries = footer.Text();
  }
}

std::vector<Field> TabletReader::Fields() const {
  std::vector<Field> fields;
  fields.reserve(stored_.size());
  for (const StoredColumn& column : stored_) {
    fields.push_back({.id = column.id, .name = std::string(column.name), .sql_type = std::string(column.sql_type)});
  }
  return fields;
}

TabletReader::BackfilledColumn::BackfilledColumn(const format::Column& backfill, size_t rows)
    : row(backfill), container("of a column's default", EncodeRepeated(backfill, rows)) {
  FooterCursor footer(container, container.Footer());
  reader = std::make_unique<ColumnReader>(footer, rows);
}

const ColumnReader* TabletReader::FindStored(ColumnId id) const {
  const auto column = std::ranges::find(stored_, id, &StoredColumn::id);
  if (column == stored_.end()) return nullptr;
  const std::atomic_ref used(column->used);
  if (const ColumnReader* reader = used.load(std::memory_order_acquire)) {
    container_.CountColumn(/*was_open=*/true);
    return reader;
  }
  const std::scoped_lock lock(mutex_);
  container_.CountColumn(/*was_open=*/column->reader != nullptr);
  Open(*column);
  const bool is_first = used.exchange(column->reader.get(), std::memory_order_release) == nullptr;
  if (is_first && container_.HasSupply()) first_uses_.push_back(id);
  return column->reader.get();
}

void TabletReader::Open(StoredColumn& column) const {
  if (column.reader != nullptr) return;
  FooterCursor footer(container_, column.footer_entries);
  column.reader = std::make_unique<ColumnReader>(footer, rows_);
}

void TabletReader::OpenAhead(ColumnId id) const {
  const auto column = std::ranges::find(stored_, id, &StoredColumn::id);
  const std::scoped_lock lock(mutex_);
  if (column != stored_.end()) Open(*column);
}

std::vector<ColumnId> TabletReader::TakeFirstUses() const {
  if (!container_.HasSupply()) return {};
  const std::scoped_lock lock(mutex_);
  return std::exchange(first_uses_, {});
}

const ColumnReader& TabletReader::Column(ColumnId id, const format::Column& backfill) const {
  if (const ColumnReader* stored = FindStored(id)) {
    // A caller that knows the column to be stored may give a backfill with no row.
    if (backfill.Rows() > 0 && !HasShapeOf(*stored, backfill)) container_.Fail("a column is not of its table's type");
    return *stored;
  }
  const std::scoped_lock lock(mutex_);
  const auto known = std::ranges::find(backfilled_, backfill, &BackfilledColumn::row);
  return *(known != backfilled_.end() ? *known : backfilled_.emplace_back(backfill, rows_)).reader;
}

RowRange TabletReader::Search(const std::function<const ValueSet*(ColumnId)>& wanted) const {
  RowRange rows{0, rows_};
  for (const ColumnId id : sort_key_) {
    const ValueSet* values = wanted(id);
    if (values == nullptr || values->accepts_null) break;
    if (values->ranges.empty()) return {};
    const ColumnReader* column = FindStored(id);
    if (column == nullptr) container_.Fail("its sort key names a column that it lacks");
    if (!CanHold(*column, values->ranges.front().low)) container_.Fail("its sort key is not of its table's type");
    rows.begin = column->LowerBound(rows, values->ranges.front().low);
    rows.end = column->LowerBound(rows, values->ranges.back().high);
    // The next column ascends only among rows that agree on this one.
    if (values->ranges.size() > 1 || !values->Points()) break;
  }
  return rows;
}

}  // namespace fulmar::format
