#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "catalog/table_snapshot.h"
#include "table/old_rows.h"
#include "table/transaction.h"

namespace fulmar::table {

// What a write comes to: some live rows die, and others are added.
struct Upserted {
  std::vector<catalog::RowPlace> replaced;
  // No two have one key. There may be none.
  std::vector<format::Column> rows;
};

// Works out what writing `rows` to a table does, as if they were written one by one. Throws for a key that `on_key`
// refuses, and for a sum that leaves its type.
Upserted Upsert(const catalog::TableSnapshot& table, std::vector<format::Column> rows, OnKey on_key,
                std::span<const ForesightAt> foresights = {});

}  // namespace fulmar::table
