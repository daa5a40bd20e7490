#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "table/record_log.h"

namespace fulmar::table {

using catalog::JournalPosition;
using catalog::Term;

// One step in the history of a shared database: a commit of the catalog, or else a record of the log.
struct JournalEntry {
  std::optional<catalog::Commit> commit;
  std::string record;
  Term author = 0;
};

// What a cluster does for the tables of one of its servers. Thread-safe. It outlives them.
//
// Every server applies the same journal, and so has the same snapshots. Any server may add a commit in its turn, but
// only one, the writer, adds records.
class Sharing {
 public:
  using Done = std::function<void(std::exception_ptr)>;

  // While it exists, the catalog and the log may be appended to, and no other server does so.
  class Turn {
   public:
    virtual ~Turn() = default;
    // The journal's end when the turn began.
    virtual JournalPosition Head() const = 0;
    // Says that the next record has the write that another server sent with this ticket.
    virtual void Include(uint64_t ticket) = 0;
  };

  virtual ~Sharing() = default;

  virtual std::shared_ptr<catalog::Catalog> OpenCatalog(const catalog::Catalog::Replay& replay) = 0;
  virtual std::unique_ptr<RecordLog> OpenLog(const catalog::Catalog& catalog, const catalog::LogReplay& replay,
                                             const RecordLog::Visit& visit) = 0;

  // For the committer's thread. What is appended fails with sqlstate::kConflict once `term` has ended.
  virtual std::unique_ptr<Turn> TakeTurn(Term term) = 0;
  // One or more of the entries from `first` to `last`, which exist.
  virtual std::vector<JournalEntry> ReadJournal(JournalPosition first, JournalPosition last) = 0;
  // Is told of each snapshot that becomes the latest.
  virtual void NoteLatest(const std::shared_ptr<const catalog::Snapshot>& snapshot) = 0;
  // Calls `then`, on another thread, once no root can give a snapshot that lacks what this server has appended.
  virtual void WhenVisible(std::function<void()> then) = 0;
  // The RowMoves that made `tablet`, encoded, if the server that made it still has them.
  virtual std::optional<std::string> FetchMoves(Term author, catalog::TabletId tablet) = 0;

  // Whether the latest snapshot is known to have every acknowledged write. Where no client reads, the first is
  // always true. The second waits until it is so, or throws.
  virtual bool IsFresh() const = 0;
  virtual void AwaitFresh() = 0;

  // The present term, if this server is the writer.
  virtual std::optional<Term> WriterTerm() const = 0;
  // Has the writer commit what EncodeWrites gave. `done` is told once it is visible here too.
  virtual void Forward(std::string writes, Done done) = 0;
  // Has the writer answer one of the calls of replication.
  virtual std::string AskWriter(std::string_view call, std::string_view body) = 0;
  // What an embedded database keeps in replication.json. Empty at first.
  virtual std::string ReadPeers() = 0;
  virtual void WritePeers(const std::string& text) = 0;

  // Whether this server is to keep a tablet of a table in serving mode. That changes only with the second.
  virtual bool Serves(const catalog::TableSnapshot& table, catalog::TabletPosition tablet) const = 0;
  virtual uint64_t PlacementVersion() const = 0;
};

}  // namespace fulmar::table
