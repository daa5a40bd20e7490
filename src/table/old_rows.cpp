#include "table/old_rows.h"

#include "catalog/row_finder.h"
#include "catalog/tablet_memo.h"

namespace fulmar::table {
namespace {

using catalog::RowPlace;

constexpr uint32_t kUnforeseen = ~uint32_t{0};

}  // namespace

Foresight Foresee(const catalog::TableSnapshot& table, const std::vector<format::Column>& rows) {
  const catalog::TableDefinition& definition = table.Definition();
  Foresight foresight{.tablets = table.Stored(), .written_rows = rows.front().Rows()};
  std::vector<std::optional<RowPlace>> found(foresight.written_rows);
  catalog::FindStoredRows(table, definition.KeyOf(rows), found);
  foresight.rows.reserve(found.size());
  foresight.places.reserve(found.size());
  for (uint32_t row = 0; const std::optional<RowPlace>& place : found) {
    if (place) {
      foresight.rows.push_back(row);
      foresight.places.push_back(*place);
    }
    ++row;
  }
  for (size_t position = 0; position < rows.size(); ++position) {
    format::Column& values = foresight.values.emplace_back(rows[position].EmptyCopy());
    if (definition.columns[position].merge.function == catalog::MergeRule::Function::kReplace) continue;
    catalog::ReadRows(table, position, foresight.places, values);
  }
  return foresight;
}

OldRows::OldRows(const catalog::TableSnapshot& table, const format::KeyColumns& key,
                 std::span<const ForesightAt> foresights)
    : table_(table), places_(key.front()->Rows()) {
  if (foresights.empty()) {
    catalog::FindRows(table, key, places_);
    return;
  }
  std::vector<uint32_t> anywhere;
  std::vector<uint32_t> in_no_tablet;
  uint32_t row = 0;
  for (const ForesightAt& at : foresights) {
    if (at.foresight->tablets != table.Stored()) continue;
    Accept(at);
    while (row < at.first_row) anywhere.push_back(row++);
    for (; row < at.first_row + at.foresight->written_rows; ++row) {
      if (!places_[row]) in_no_tablet.push_back(row);
    }
  }
  while (row < places_.size()) anywhere.push_back(row++);
  catalog::FindSomeRows(table, key, anywhere, catalog::Within::kTable, places_);
  catalog::FindSomeRows(table, key, in_no_tablet, catalog::Within::kBuffer, places_);
}

void OldRows::Accept(const ForesightAt& at) {
  const Foresight& foresight = *accepted_.emplace_back(at.foresight.get());
  value_numbers_.resize(places_.size(), kUnforeseen);
  catalog::TabletMemo dead([this](catalog::TabletPosition tablet) { return &table_.Dead(tablet); });
  for (const RowPlace place : foresight.places) catalog::PrefetchRow(*dead[place.tablet], place.row);
  for (uint32_t i = 0; i < foresight.rows.size(); ++i) {
    const RowPlace place = foresight.places[i];
    if (dead[place.tablet]->Contains(place.row)) continue;
    places_[at.first_row + foresight.rows[i]] = place;
    value_numbers_[at.first_row + foresight.rows[i]] = value_count_ + i;
  }
  value_count_ += foresight.rows.size();
}

void OldRows::Read(size_t position, std::span<const uint32_t> written_rows, format::Column& out) const {
  std::vector<RowPlace> unforeseen;
  if (accepted_.empty()) {
    for (const uint32_t row : written_rows) unforeseen.push_back(places_[row].value());
    return catalog::ReadRows(table_, position, unforeseen, out);
  }
  std::vector<uint32_t> numbers;
  for (const uint32_t row : written_rows) {
    const bool is_foreseen = value_numbers_[row] != kUnforeseen;
    numbers.push_back(is_foreseen ? value_numbers_[row] : value_count_ + unforeseen.size());
    if (!is_foreseen) unforeseen.push_back(places_[row].value());
  }
  format::Column all = out.EmptyCopy();
  for (const Foresight* foresight : accepted_) all.Append(foresight->values[position], 0, foresight->rows.size());
  catalog::ReadRows(table_, position, unforeseen, all);
  out.Append(all, numbers);
}

}  // namespace fulmar::table
