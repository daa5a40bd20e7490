#pragma once

#include <atomic>
#include <chrono>
#include <duckdb/main/connection.hpp>
#include <optional>
#include <utility>
#include <vector>

#include "sql/session/describe.h"
#include "sql/session/instance.h"
#include "sql/session/settings.h"

namespace fulmar::sql {

// A result that DuckDB is still computing. A DuckDB connection has room for only one.
class OpenResult {
 public:
  virtual ~OpenResult() = default;

  // Each of these leaves the connection free: the first by computing the remaining rows, the second by dropping them.
  virtual void SetAside() = 0;
  virtual void Abandon() = 0;
};

// What is kept of one statement between the calls that carry it out.
struct Execution {
  std::optional<size_t> offset;  // To add to the position of an error. Unset if that is not in the user's text.
  std::chrono::steady_clock::duration elapsed{0};  // Time spent waiting for the client does not count.
};

// A DuckDB connection, with PostgreSQL's rules for transactions, cancelling and errors.
//
// DuckDB is never left to commit by itself. Every statement runs in a transaction that is begun and ended here.
class Connection {
 public:
  Connection(Instance& instance, const SessionOptions& options);
  ~Connection();

  duckdb::ClientContext& Context() const { return *duckdb_.context; }
  Settings& SessionSettings() { return settings_; }

  // Does part of a statement's work, under its time limit. Whatever `work` throws fails the transaction, and leaves
  // here as an Error.
  template <typename Work>
  decltype(auto) Attempt(Execution& execution, Work&& work) {
    try {
      const Timer timer(*this, execution);
      return std::forward<Work>(work)();
    } catch (...) {
      FailAndRethrow(execution);
    }
  }

  // Makes room for a statement, and begins a transaction if none is open. Throws in one that has failed.
  void BeginStatement();
  // Commits, unless the transaction is the user's or a group's.
  void EndStatement();

  // Plans and starts a statement. If its planning fails, throws.
  duckdb::unique_ptr<duckdb::QueryResult> Submit(duckdb::unique_ptr<duckdb::SQLStatement> statement,
                                                 Arguments arguments = {});

  // Notes the result that holds the connection, or null once none does.
  void SetOpenResult(OpenResult* result) { open_result_ = result; }

  void Begin();
  // Returns whether it committed, which a failed transaction does not.
  bool End(bool commit);
  void Fail();
  void BeginGroup() { in_group_ = true; }
  void EndGroup();
  TransactionState State() const;
  bool HasTransaction() const { return transaction_ != Transaction::kNone; }
  uint64_t TransactionNumber() const { return transaction_number_; }
  void ThrowIfFailed() const;

  // Drops the temporary objects. No transaction may be open.
  void DiscardTemporaryObjects();

  void Cancel();
  void ForgetCancel();

  void Warn(Error warning);
  std::vector<Error> TakeWarnings() { return std::exchange(warnings_, {}); }

 private:
  enum class Transaction : uint8_t { kNone, kImplicit, kExplicit, kFailed };

  class Hooks;

  // Throws if the statement is cancelled or out of time, and otherwise interrupts it when its time is up.
  class Timer {
   public:
    Timer(Connection& connection, Execution& execution);
    ~Timer();

   private:
    Execution& execution_;
    std::chrono::steady_clock::time_point start_;
    std::optional<AlarmClock::Alarm> alarm_;
  };

  [[noreturn]] void FailAndRethrow(const Execution& execution);
  Error CurrentError(const Execution& execution);
  void Commit();
  void Rollback();
  void CloseTransaction(bool committed);

  Instance& instance_;
  duckdb::Connection duckdb_;
  Settings settings_;
  duckdb::shared_ptr<Hooks> hooks_;
  Transaction transaction_ = Transaction::kNone;
  uint64_t transaction_number_ = 0;
  bool in_group_ = false;
  OpenResult* open_result_ = nullptr;
  std::vector<Error> warnings_;
  std::atomic<bool> is_cancelled_ = false;
  std::atomic<bool> is_out_of_time_ = false;
};

// Throws the error of a DuckDB result or stream, if it has one.
template <typename DuckDbResult>
void ThrowIfError(const DuckDbResult& result) {
  if (result.HasError()) result.GetErrorObject().Throw();
}

}  // namespace fulmar::sql
