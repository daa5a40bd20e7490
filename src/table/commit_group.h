#pragma once

#include <exception>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "table/table_write.h"
#include "table/transaction.h"

namespace fulmar::table {

// A transaction that commits through the log.
struct LoggedCommit {
  // One for each table.
  std::vector<TableWrite> writes;
  uint64_t rows = 0;
  Transaction::Done done;
  std::exception_ptr failure;
  // In a cluster: the writer's term for which it is meant, and its ticket if another server has sent it.
  catalog::Term term = 0;
  uint64_t ticket = 0;
};

using MarkReader = std::function<std::string(catalog::TableId, const std::string& name)>;

// Throws sqlstate::kConflict unless a mark has the value that the update expects.
void CheckMark(const MarkUpdate& update, const std::string& value);

// Turns transactions into one record of the log, and the tables that it leads to. Each applies whole, as if alone and
// in its turn, or gets a failure and leaves no trace. It borrows its arguments. Not thread-safe.
class CommitGroup {
 public:
  CommitGroup(const catalog::Snapshot& latest, const MoveHistory& moves, MarkReader read_mark);

  void Apply(std::span<LoggedCommit> commits);

  const std::string& Record() const { return record_; }
  // Those that it changes. None if every transaction failed.
  const std::vector<catalog::Snapshot::Table>& Tables() const { return tables_; }
  std::vector<catalog::Mark> Marks() const;

 private:
  void ApplyTogether(std::span<LoggedCommit> commits);
  void ApplyAtomically(std::vector<TableWrite> writes);
  catalog::Snapshot::Table Find(catalog::TableId table) const;

  const catalog::Snapshot& latest_;
  const MoveHistory& moves_;
  MarkReader read_mark_;
  std::string record_;
  std::vector<catalog::Snapshot::Table> tables_;
  std::map<std::pair<catalog::TableId, std::string>, catalog::Mark> marks_;
};

}  // namespace fulmar::table
