#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "format/column.h"

namespace fulmar::table {

// The numbers of `rows` rows in the ascending Key order of some columns, NULLs last. Rows that tie keep their order.
// No column is a list or a struct. `pace` is called after each few milliseconds of work.
std::vector<uint32_t> OrderRows(std::span<const format::Column* const> keys, size_t rows,
                                const std::function<void()>& pace);

}  // namespace fulmar::table
