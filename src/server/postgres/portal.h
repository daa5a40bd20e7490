#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "server/postgres/copy_out.h"
#include "server/postgres/replies.h"
#include "server/postgres/wire.h"
#include "sql/session.h"

namespace fulmar::server::postgres {

// A statement with values for its parameters, and once it has started, the place reached in its result.
class Portal {
 public:
  enum class Progress : uint8_t { kOutputFull, kSuspended, kComplete };

  // For a simple query, whose rows are text and come after their description.
  explicit Portal(sql::StatementPointer statement);

  // For a simple query that has been served. Appends the description of its rows.
  Portal(std::unique_ptr<sql::Result> result, std::string& out);

  // From what follows the two names in a Bind message.
  Portal(const sql::KeptStatement& source, WireReader& message);

  // Null for an empty query.
  const sql::StatementPointer& Statement() const { return statement_; }

  void Describe(sql::Session& session, std::string& out);

  // Runs the statement on the served path, unless that has been done. Returns false if Start must run it instead.
  bool TryServe(sql::Session& session);
  bool IsServed() const { return is_served_; }

  // Whether it has yet to run, and can meet no error of the protocol's once it has.
  bool CanCommitAsItStarts() const;

  // Begins an Execute, which stops after `row_limit` rows unless that is 0.
  void Start(sql::Session& session, uint64_t row_limit, std::string& out);

  // Appends rows until there are none left to send or `out` has `output_limit` bytes.
  Progress SendRows(size_t output_limit, std::string& out);

  // For a complete portal.
  std::string Tag() const;

 private:
  void BeginResult(std::string& out);

  sql::StatementPointer statement_;
  sql::List parameters_;
  Formats formats_;
  bool is_simple_ = false;
  std::optional<std::vector<sql::Column>> described_;  // Only if the statement does not know its columns.

  std::unique_ptr<sql::Result> result_;
  bool is_served_ = false;
  bool has_started_ = false;
  std::optional<CopyEncoder> copy_;
  std::string copy_header_;  // Until it has been sent.
  sql::Batch batch_;
  size_t next_row_ = 0;  // In the batch.
  uint64_t row_limit_ = 0;
  uint64_t rows_sent_ = 0;  // By this Execute.
};

}  // namespace fulmar::server::postgres
