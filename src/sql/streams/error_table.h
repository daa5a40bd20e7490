#pragma once

#include <span>

#include "sql/records/staged_rows.h"
#include "sql/streams/definition.h"
#include "sql/streams/message.h"

namespace fulmar::sql {

// Writes to a stream's error table in the statement that is running, and makes the table if it is missing. No failure
// here is the fault of a record.
class ErrorRows {
 public:
  ErrorRows(Connection& connection, const StreamDefinition& stream);

  // Throws unless the table can take rows.
  void Prepare();
  void Insert(std::span<Message* const> messages);

 private:
  void CreateIfMissing();
  void Stage(std::span<Message* const> messages);
  std::string InsertSql() const;
  [[noreturn]] void Rethrow(const duckdb::ErrorData& cause) const;

  Connection& connection_;
  const StreamDefinition& stream_;
  StagedRows staged_;
};

}  // namespace fulmar::sql
