#include "table/upsert.h"

#include <fmt/ranges.h>

#include <numeric>
#include <ranges>

#include "base/error.h"
#include "format/key_index.h"
#include "table/merge_column.h"

namespace fulmar::table {
namespace {

using format::Column;

bool Ascends(const Column& column) {
  for (size_t row = 1; row < column.Rows(); ++row) {
    if (std::is_gteq(Compare(column, row - 1, column, row))) return false;
  }
  return true;
}

// The distinct keys of a write, numbered in the order in which they first come.
struct Keys {
  explicit Keys(const format::KeyColumns& key) : number_of_row(key.front()->Rows()) {
    const auto rows = static_cast<uint32_t>(number_of_row.size());
    std::iota(number_of_row.begin(), number_of_row.end(), 0);
    if (Ascends(*key.front())) {
      first_rows = number_of_row;
      return;
    }
    // At first each row has an earlier one with its key, or itself.
    format::KeyIndex(rows).PutAll(key, 0, [&](uint32_t row, uint32_t earlier) {
      const bool is_same = format::KeyRow{key, row} == format::KeyRow{key, earlier};
      if (is_same) number_of_row[row] = earlier;
      return is_same;
    });
    for (uint32_t row = 0; row < rows; ++row) {
      const uint32_t earlier = number_of_row[row];
      number_of_row[row] = earlier == row ? static_cast<uint32_t>(first_rows.size()) : number_of_row[earlier];
      if (earlier == row) first_rows.push_back(row);
    }
  }

  std::vector<uint32_t> LastRows() const {
    std::vector<uint32_t> rows(first_rows.size());
    for (uint32_t row = 0; row < number_of_row.size(); ++row) rows[number_of_row[row]] = row;
    return rows;
  }

  std::vector<uint32_t> number_of_row;
  std::vector<uint32_t> first_rows;
};

// `kept` has no row twice, and ascends if it has them all.
void KeepRows(std::span<const uint32_t> kept, Column& column) {
  if (kept.size() == column.Rows()) return;
  Column rest = column.EmptyCopy();
  rest.Append(column, kept);
  column = std::move(rest);
}

[[noreturn]] void ThrowDuplicateKey(const catalog::TableDefinition& table) {
  const auto name_of = [&](format::ColumnId id) { return table.FindColumn(id)->name; };
  throw Error(sqlstate::kDuplicateKey, "two rows of table \"{}\" would have the same key ({})", table.name,
              fmt::join(table.primary_key | std::views::transform(name_of), ", "));
}

}  // namespace

Upserted Upsert(const catalog::TableSnapshot& table, std::vector<Column> rows, OnKey on_key,
                std::span<const ForesightAt> foresights) {
  const catalog::TableDefinition& definition = table.Definition();
  if (definition.primary_key.empty()) return {.rows = std::move(rows)};
  const format::KeyColumns key = definition.KeyOf(rows);
  const Keys keys(key);
  const OldRows old_rows(table, key, foresights);

  Upserted result;
  std::vector<uint32_t> replacing_rows;
  std::vector<uint32_t> keys_with_old_rows;
  std::vector<uint32_t> rows_with_new_keys;
  for (const uint32_t row : keys.first_rows) {
    if (const std::optional<catalog::RowPlace>& old = old_rows.Of(row)) {
      replacing_rows.push_back(row);
      result.replaced.push_back(*old);
      keys_with_old_rows.push_back(keys.number_of_row[row]);
    } else {
      rows_with_new_keys.push_back(row);
    }
  }
  if (on_key == OnKey::kRefuse && rows_with_new_keys.size() < keys.number_of_row.size()) ThrowDuplicateKey(definition);
  if (on_key == OnKey::kKeepOld) result.replaced.clear();

  const std::vector<uint32_t> kept = on_key == OnKey::kKeepOld ? std::move(rows_with_new_keys) : keys.LastRows();
  const MergeGroups groups{keys.first_rows.size(), keys.number_of_row, keys_with_old_rows};
  for (size_t position = 0; position < rows.size(); ++position) {
    const catalog::ColumnDefinition& column = definition.columns[position];
    if (on_key != OnKey::kMerge || column.merge.function == catalog::MergeRule::Function::kReplace) {
      KeepRows(kept, rows[position]);
      continue;
    }
    Column old = rows[position].EmptyCopy();
    old_rows.Read(position, replacing_rows, old);
    rows[position] = MergeColumn(column, std::move(old), rows[position], groups);
  }
  result.rows = std::move(rows);
  return result;
}

}  // namespace fulmar::table
