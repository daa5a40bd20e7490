#include "sql/virtual_tables/rows_to_read.h"

#include <algorithm>

#include "format/tablet_reader.h"
#include "sql/external/table.h"

namespace fulmar::sql::virtual_tables {
namespace {

// The others are taken to be like these.
constexpr size_t kMostSearchedTablets = 3;
constexpr uint64_t kUsualLineBytes = 64;

}  // namespace

TabletFacts::TabletFacts(const catalog::TableSnapshot& table) : table_(table) {
  if (!table.Definition().IsExternal()) return;
  external::Table decoded(table.Definition());
  is_text_ = decoded.options.IsText();
  partition_columns_ = std::move(decoded.partition_columns);
}

uint64_t TabletFacts::Rows(catalog::TabletPosition tablet) const {
  if (!is_text_) return table_.TabletRows(tablet);
  return (external::Record(table_, tablet).bytes + kUsualLineBytes - 1) / kUsualLineBytes;
}

std::optional<size_t> TabletFacts::LevelOf(format::ColumnId column) const {
  if (partition_columns_.empty()) return std::nullopt;
  const auto found = std::ranges::find(partition_columns_, table_.Definition().PositionOf(column));
  return found == partition_columns_.end() ? std::nullopt : std::optional<size_t>(found - partition_columns_.begin());
}

RowsToRead::RowsToRead(const catalog::TableSnapshot& table, std::vector<catalog::Condition> conditions)
    : table_(table), conditions_(std::move(conditions)) {
  const TabletFacts facts(table);
  for (catalog::Condition& condition : conditions_) {
    const bool is_column = condition.subject == catalog::Condition::Subject::kColumn;
    if (const auto level = is_column ? facts.LevelOf(condition.index) : std::nullopt) {
      condition.subject = catalog::Condition::Subject::kPartitionLevel;
      condition.index = static_cast<uint32_t>(*level);
    }
  }
  std::vector<catalog::TabletPosition> tablets = table.Prune(conditions_);
  const size_t stored = std::ranges::lower_bound(tablets, table.StoredTabletCount()) - tablets.begin();
  for (size_t i = 0; i < tablets.size(); ++i) (i < stored ? stored_rows_ : buffered_rows_) += facts.Rows(tablets[i]);
  const catalog::TableDefinition& definition = table.Definition();
  if (definition.IsExternal() || definition.sorted_by.empty() || Wanted(definition.sorted_by[0]) == nullptr) return;
  tablets.resize(stored);
  unsearched_ = std::move(tablets);
}

const format::ValueSet* RowsToRead::Wanted(format::ColumnId column) const {
  const auto found = std::ranges::find_if(conditions_, [&](const catalog::Condition& condition) {
    return condition.subject == catalog::Condition::Subject::kColumn && condition.index == column;
  });
  return found == conditions_.end() ? nullptr : &found->values;
}

void RowsToRead::Search() {
  if (unsearched_.empty()) return;
  const size_t searches = std::min(unsearched_.size(), kMostSearchedTablets);
  uint64_t searched = 0;
  uint64_t found = 0;
  for (size_t i = 0; i < searches; ++i) {
    const auto tablet = table_.Open(unsearched_[(2 * i + 1) * unsearched_.size() / (2 * searches)]);
    searched += tablet->Rows();
    found += tablet->Search([&](format::ColumnId column) { return Wanted(column); }).Size();
  }
  const double share = static_cast<double>(stored_rows_) / static_cast<double>(searched);
  stored_rows_ = static_cast<uint64_t>(share * static_cast<double>(found));
  unsearched_.clear();
}

}  // namespace fulmar::sql::virtual_tables
