#pragma once

#include <filesystem>
#include <vector>

#include "sql/session.h"
#include "sql/session/connection.h"

namespace fulmar::sql {

// RowWriter::ReadCsv, by DuckDB's reader. Call it within the COPY's statement, but outside any Attempt.
void ReadClientCsv(Connection& connection, Execution& execution, const ClientCopy& copy,
                   const std::vector<Column>& columns, const std::filesystem::path& file,
                   const RowWriter::RecordHandler& handle);

}  // namespace fulmar::sql
