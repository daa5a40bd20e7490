#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "cluster/member.h"
#include "cluster/postgres/pool.h"
#include "store/store.h"
#include "table/sharing.h"

namespace fulmar::cluster {

inline constexpr const char* kLogFolder = "log";

// An entry of the journal, as servers pass it on.
struct Entry {
  JournalPosition Position() const { return last_commit + last_record; }
  size_t Bytes() const;
  table::JournalEntry Decoded() const;

  Term author = 0;
  int64_t time_microseconds = 0;
  // With this entry.
  catalog::CommitNumber last_commit = 0;
  catalog::LogSequence last_record = 0;
  // For a commit, with its changes in their stored form.
  catalog::LogSequence log_start = 0;
  std::vector<std::string> changes;
  // Never empty for a record.
  std::string record;
};

// The one order of a cluster's commits and records. PostgreSQL has that order and the commits, and the storage has the
// records. The latest entries are kept in memory. Thread-safe, but only one thread takes turns. It borrows its
// arguments.
class Journal {
 public:
  Journal(PostgresPool& pool, store::Store& storage, const NodeOptions& options)
      : pool_(pool), storage_(storage), options_(options) {}

  // Waits while another server has the turn, and for a while if PostgreSQL is out of reach.
  std::unique_ptr<table::Sharing::Turn> TakeTurn(Term term);
  // Only in a turn. Durable on return. Any failure but kOutcomeUnknown has appended nothing.
  void Append(const catalog::Commit& commit);
  void Append(const catalog::Snapshot& latest, std::string_view record);
  // `appended` is told of each such entry. Call this first.
  void OnAppend(std::function<void(const Entry&)> appended) { appended_ = std::move(appended); }

  // For those that another server has sent.
  void Remember(Entry entry);
  // As many as it has in memory from `first` on, which may be none.
  std::vector<Entry> Recall(JournalPosition first, JournalPosition last) const;
  // One or more from `first` on, or none if those are no longer kept.
  std::vector<Entry> Read(JournalPosition first, JournalPosition last);
  // Reads the storage. Throws unless it has them all, intact.
  void VisitRecords(catalog::LogSequence first, catalog::LogSequence last, const table::RecordLog::Visit& visit);
  // Where the write that has this ticket is, if it was appended after `after`.
  std::optional<JournalPosition> FindTicket(uint64_t ticket, JournalPosition after);

  // The entries before this one have left memory.
  JournalPosition FirstRemembered() const;
  // Of the records from the last call of TrimLog on.
  uint64_t LogBytes() const;
  void TrimLog(catalog::LogSequence start);

 private:
  class Turn;

  void Append(Entry entry, const std::string& record_file, std::vector<catalog::PostgresStatement> updates);
  PostgresConnection& TurnSession();
  // Calls `attempt` until the turn's session lasts through it.
  void Persist(const std::function<void()>& attempt);
  std::string ReadRecord(const std::string& file) const;
  void CountRecord(catalog::LogSequence sequence, size_t bytes);

  PostgresPool& pool_;
  store::Store& storage_;
  const NodeOptions& options_;
  std::function<void(const Entry&)> appended_;

  // Only the thread that takes turns uses these.
  std::unique_ptr<PostgresConnection> session_;
  Term turn_term_ = 0;
  std::vector<uint64_t> tickets_;

  mutable std::mutex mutex_;
  std::map<JournalPosition, Entry> remembered_;
  size_t remembered_bytes_ = 0;
  std::map<catalog::LogSequence, size_t> record_bytes_;
  uint64_t log_bytes_ = 0;
};

// Nothing unless it is the name of a record's file.
std::optional<catalog::LogSequence> SequenceOfFile(const std::string& name);
// Never zero, and within a bigint.
uint64_t NewTicket();

}  // namespace fulmar::cluster
