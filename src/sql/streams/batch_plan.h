#pragma once

#include <string>
#include <vector>

#include "sql/records/record_decoder.h"
#include "sql/records/staged_rows.h"
#include "sql/streams/options.h"

namespace fulmar::sql {

// The names under which statements read a batch, and the keys of its tombstones.
inline constexpr const char* kMessages = "messages";
inline constexpr const char* kDeletedKeys = "deleted_keys";

// How batches get into one definition of a table.
struct BatchPlan {
  // Empty rows with the columns of a message, and then those of its envelope.
  StagedRows StageMessages(Connection& connection) const;

  std::vector<RecordColumn> columns;
  RecordRules rules;
  std::string insert_sql;
  TombstoneRule tombstones = TombstoneRule::kSkip;
  // For TombstoneRule::kDelete.
  std::vector<RecordColumn> key_columns;
  std::string delete_sql;
};

// Binds in the statement that is running. Throws for a stream that could write no message.
BatchPlan PlanBatches(Connection& connection, const catalog::TableDefinition& table, const StreamDefinition& stream,
                      const StreamOptions& options);

// The types are not bound yet. `offset` is that of the text in a script, for the position of a syntax error.
std::vector<RecordColumn> ParseMessageColumns(duckdb::ClientContext& context, const std::string& columns_sql,
                                              size_t offset = 0);

}  // namespace fulmar::sql
