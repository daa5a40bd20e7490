#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "catalog/snapshot.h"
#include "table/table_write.h"

// A transaction's writes on their way to the writer of a cluster.
namespace fulmar::table {

std::string EncodeWrites(std::vector<TableWrite> writes);
std::vector<TableWrite> DecodeWrites(std::string_view bytes, const catalog::Snapshot& latest);

}  // namespace fulmar::table
