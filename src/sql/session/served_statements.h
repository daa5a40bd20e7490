#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "sql/served/select.h"
#include "sql/session/connection.h"
#include "sql/session/parsed_statement.h"

namespace fulmar::sql {

// One session's way into the served path. A function that returns null has changed nothing, and leaves the statement
// to be run in full. Not thread-safe.
class ServedStatements {
 public:
  ServedStatements(Instance& instance, Connection& connection);

  // As in Session.
  std::unique_ptr<Result> TryQuery(std::string_view script);
  StatementPointer TryPrepare(std::string_view sql, std::span<const Type> parameter_types);
  std::unique_ptr<Result> TryExecute(const StatementPointer& statement, std::span<const Value> parameters);
  bool TakeWasSmall() { return std::exchange(was_small_, false); }

  // The script as a statement that is yet to be parsed, if TryQuery has just found it to be a SELECT too large for it.
  StatementPointer TakePutOff(std::string_view script);

  // Tells it of what Prepare has made. If that is then served, TryPrepare will know it.
  void NotePrepared(std::string_view sql, std::span<const Type> parameter_types, StatementPointer statement);

  // Also plans what is not in the cache, and takes on more work. Call it within an Attempt, and end the statement.
  std::unique_ptr<Result> Execute(const StatementPointer& statement, std::span<const Value> parameters);

  // A line that says whether the statement is served. Nothing in a transaction that no longer serves.
  std::optional<std::string> Explain(std::string_view text);

 private:
  enum class Pace : uint8_t { kAtOnce, kPatient };

  struct LastPrepared {
    StatementPointer statement;
    std::string key;
    uint64_t scope = 0;
    uint64_t definitions = 0;
  };

  bool IsAvailable();
  std::unique_ptr<Result> Run(const StatementPointer& pointer, std::span<const Value> parameters, Pace pace);
  std::unique_ptr<Result> Run(ServedRequest request, std::string_view text, const ParsedStatement* statement,
                              Pace pace);
  Served Select(const ServedRequest& request, Pace pace);
  Served Insert(const ServedRequest& request, Pace pace, uint64_t& row_count);
  StatementPointer PrepareFromPlan(std::string_view sql);
  const std::string& SignatureKey(std::string_view sql, std::span<const Type> parameter_types);
  void KeepSignature();

  Traffic& traffic_;
  const ServedBudget inline_budget_;
  Connection& connection_;
  SessionPlans plans_;
  uint64_t scope_ = 0;
  LastPrepared last_prepared_;
  bool was_small_ = false;
  // Whether the last SELECT was too large to be run at once.
  bool was_put_off_ = false;
  StatementPointer put_off_;

  // Kept for their memory.
  LiftedText lifted_;
  ServedAnswer answer_;
  std::string signature_key_;
};

}  // namespace fulmar::sql
