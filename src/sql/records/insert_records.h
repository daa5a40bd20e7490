#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "catalog/table_definition.h"
#include "sql/session.h"

namespace fulmar::sql {

// Says where a record is, given its index, as in "line 7".
using RecordPlace = std::function<std::string(size_t record)>;

// Inserts a row for each JSON object, as one statement of the session, or throws about the first bad one. `table` is
// from the session's CurrentSnapshot.
//
// Values are read as a load reads them: keys in any letter case, the usual spellings of numbers and dates, and an error
// for a value that its column would change. A missing key gives the column's default, and an unknown one an error.
uint64_t InsertJsonRecords(Session& session, const catalog::TableDefinition& table,
                           std::span<const std::string_view> records, const RecordPlace& place);

}  // namespace fulmar::sql
