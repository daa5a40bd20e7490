#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/snapshot.h"
#include "sql/served/lifted_text.h"
#include "sql/served/plan_cache.h"
#include "sql/value.h"

namespace fulmar::cluster {
class Node;
}

// Answers small SELECTs from cached plans, exactly as DuckDB would. See docs/serving.md.
//
// One thread at a time uses a session, its context included. A served statement sees only the snapshot that it is
// given, so its transaction must have changed nothing.
namespace fulmar::sql {

struct ParsedStatement;

// One execution of a statement. It borrows everything.
struct ServedRequest {
  static ServedRequest Plain(const LiftedText& text) { return {text.Key(), text.Values(), &text, nullptr}; }
  static ServedRequest Prepared(const ParsedStatement& statement, std::string_view key, std::span<const Value> values) {
    return {key, values, nullptr, &statement};
  }

  std::string_view key;
  std::span<const Value> values;
  const LiftedText* text = nullptr;
  const ParsedStatement* prepared = nullptr;
  // What now() gives: when the transaction began. The caller sets it.
  int64_t now_microseconds = 0;
};

// For a statement from Prepare that is an action::Query. It holds the text and the parameters' types. Make it once.
std::string PreparedKey(const ParsedStatement& statement);

struct ServedBudget {
  // About a tenth of a millisecond, and a few milliseconds. Past that, DuckDB's threads are faster.
  static constexpr uint64_t kInline = 40'000;
  static constexpr uint64_t kSmallQuery = 1'000'000;

  // In rows to be scanned, after pruning. A row that is looked up, joined or returned counts as many.
  uint64_t work = kInline;
  // Unless empty, it is called now and then, and throws an Error to stop the statement.
  std::function<void()> check_cancelled;
  // In a cluster. Asking another server for rows is more than the inline budget allows.
  cluster::Node* node = nullptr;
};

// Reuse one, and a small answer allocates nothing.
struct ServedAnswer {
  // Valid until the next use of the SessionPlans. For a prepared statement, they equal its own.
  const std::vector<Column>* columns = nullptr;
  // Those that it read. Valid as long as `columns`.
  std::span<const catalog::TableId> tables;
  Batch rows;
};

enum class Served : uint8_t {
  kYes,
  kTooLarge,  // Call again with a larger budget, or else leave it to DuckDB.
  kUnknown,   // Call LearnSelect, and then this again, once.
  kNo,        // Leave it to DuckDB, which also gives any error that the statement has.
};

// Throws only what `check_cancelled` does. Takes any statement, and says kNo at once unless it may be a SELECT.
Served ServeSelect(SessionPlans& plans, const ServedRequest& request, const catalog::Snapshot& snapshot,
                   const ServedBudget& budget, ServedAnswer& answer);

// Parses and binds a statement, and caches its plan or that it has none. The context has an open transaction that has
// changed nothing. Throws nothing about the statement: a wrong one is just not served.
void LearnSelect(SessionPlans& plans, const ServedRequest& request);

// A line for EXPLAIN, which says whether the statement with this text is served, and how or why not. The context has
// an open transaction.
std::string ExplainServing(SessionPlans& plans, std::string_view text);

}  // namespace fulmar::sql
