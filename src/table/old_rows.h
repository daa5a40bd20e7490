#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "catalog/table_snapshot.h"
#include "format/key_index.h"

// Finds and reads the rows that a write's keys already have. That is most of a commit's work, so a writer may do the
// part that concerns tablets beforehand, on its own thread.
namespace fulmar::table {

// It holds for any later snapshot that has the same tablets: their rows don't change, and can only die. Immutable.
struct Foresight {
  std::shared_ptr<const catalog::StoredTablets> tablets;
  size_t written_rows = 0;
  // The written rows whose keys were live in a tablet, and where.
  std::vector<uint32_t> rows;
  std::vector<catalog::RowPlace> places;
  // For each column that has a merge rule, what those places hold.
  std::vector<format::Column> values;
};

// `rows` were made for the table's definition, which has a primary key.
Foresight Foresee(const catalog::TableSnapshot& table, const std::vector<format::Column>& rows);

// For the rows of a write from `first_row` on.
struct ForesightAt {
  size_t first_row = 0;
  std::shared_ptr<const Foresight> foresight;
};

// It borrows its arguments. Not thread-safe.
class OldRows {
 public:
  // `foresights` ascend. Those that no longer hold are passed over.
  OldRows(const catalog::TableSnapshot& table, const format::KeyColumns& key, std::span<const ForesightAt> foresights);

  // The live row that has the key of a written one.
  const std::optional<catalog::RowPlace>& Of(uint32_t written_row) const { return places_[written_row]; }
  // Appends what the old rows of these written ones hold in a column that has a merge rule.
  void Read(size_t position, std::span<const uint32_t> written_rows, format::Column& out) const;

 private:
  void Accept(const ForesightAt& at);

  const catalog::TableSnapshot& table_;
  std::vector<std::optional<catalog::RowPlace>> places_;
  std::vector<const Foresight*> accepted_;
  // For each written row, where its values are among those of all that are accepted. Empty if none is.
  std::vector<uint32_t> value_numbers_;
  uint32_t value_count_ = 0;
};

}  // namespace fulmar::table
