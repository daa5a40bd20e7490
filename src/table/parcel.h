#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "catalog/table_definition.h"

// A parcel carries one tablet from a scratch database, which made it, to the table that it is meant for. It holds a
// version, the table's definition, the tablet's record, its dead rows and its bytes, and ends with a CRC32C of them.
namespace fulmar::table {

class Tables;
class Transaction;

// What CreateLike needs to know of a table, as bytes.
std::string DescribeTable(const catalog::TableDefinition& table);
// Commits an empty table whose tablets suit the one described. Its schema must exist.
void CreateLike(Tables& tables, std::string_view description);

// Flushes the table, and calls `take` with a parcel of each of its tablets, in order.
void PackTablets(Tables& tables, const std::string& schema, const std::string& name,
                 const std::function<void(std::string_view parcel)>& take);

// Adds a parcel's rows to a table: as the tablet that they are or, if the table has a primary key, as a write. Throws
// sqlstate::kCorruptData if it is damaged, and kConflict if it was made for other columns or another layout.
void UnpackTablet(Transaction& transaction, const catalog::TableDefinition& table, std::string_view parcel);

}  // namespace fulmar::table
