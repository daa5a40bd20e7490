#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "table/rewrite.h"

namespace fulmar::table {

class Tables;

// Does some upkeep on each table in turn, on a thread of its own that has a low priority and works at most about a
// third of the time. It passes over a table that has no rules and has not changed since its last step ended with no
// more to do. A table whose step fails is logged, and left alone for longer after each failure. Thread-safe.
class TableTask {
 public:
  // Returns whether it should be called again without waiting for the interval. A conflict is not a failure.
  using Step = std::function<bool(catalog::TableId, const Pace&)>;

  // Called before each round. Returns the tables that are to be visited even if they have not changed.
  using StartRound = std::function<std::set<catalog::TableId>()>;

  // `name` says in the log what failed. After a round for which `start_round` has given tables, the next comes after
  // `brisk_interval`, if that is shorter. The pause then doubles until it is the interval again.
  TableTask(std::string name, const Tables& tables, std::chrono::milliseconds interval, Step step,
            StartRound start_round = nullptr,
            std::chrono::milliseconds brisk_interval = std::chrono::milliseconds::max());
  // Makes the step's `pace` throw, and waits for it.
  ~TableTask();

  // Why the table's last step failed, if it did.
  std::optional<std::string> Failure(catalog::TableId table) const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Failed {
    std::string message;
    Clock::duration pause{0};
    Clock::time_point next_try;
  };

  void Run();
  bool VisitTables();
  // Nothing if the step did not run to its end.
  std::optional<bool> Visit(const catalog::TableDefinition& table);
  void NoteFailure(const catalog::TableDefinition& table, const std::string& message);
  void Throttle();
  // Returns false at once when the task is stopping.
  bool Sleep(Clock::duration duration);

  const std::string name_;
  const Tables& tables_;
  const std::chrono::milliseconds interval_;
  const std::chrono::milliseconds brisk_interval_;
  const Step step_;
  const StartRound start_round_;
  // The thread's processor time when it last rested.
  std::chrono::nanoseconds rested_at_{0};
  uint64_t seen_revision_ = 0;
  std::set<catalog::TableId> due_;

  mutable std::mutex mutex_;
  std::condition_variable stopping_;
  bool is_stopping_ = false;
  std::map<catalog::TableId, Failed> failed_;
  std::thread thread_;
};

}  // namespace fulmar::table
