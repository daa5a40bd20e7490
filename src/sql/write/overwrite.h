#pragma once

#include <duckdb/main/client_context.hpp>
#include <memory>
#include <optional>
#include <string>

#include "catalog/table_snapshot.h"
#include "sql/session/parsed_statement.h"
#include "sql/session/tokens.h"

// Replaces partitions with a batch: the batch is written as any rows are, and then, in the same transaction, the older
// rows of the partitions that it fell in are deleted.
namespace fulmar::sql {

// Returns nothing for a statement that is not an INSERT OVERWRITE.
std::optional<ParsedStatement> ParseOverwrite(duckdb::ClientContext& context, const std::string& script,
                                              TokenCursor tokens);

// The table of such a statement, before it is run.
std::shared_ptr<const catalog::TableSnapshot> TableToOverwrite(duckdb::ClientContext& context,
                                                               const duckdb::SQLStatement& insert);

// Makes the rows that the context's transaction has added since it saw `before` the only ones in their partitions.
// Returns whether there are any. The commit conflicts with another that replaces one of those partitions.
bool ReplacePartitions(duckdb::ClientContext& context, const catalog::TableSnapshot& before);

// CALL replace_partitions('table') does that for all that its transaction has added.
void RegisterReplacePartitions(duckdb::DatabaseInstance& database);

}  // namespace fulmar::sql
