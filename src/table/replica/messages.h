#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "table/replica/names.h"

// What a replicator says to the servers at its two ends. Each request is a struct with the name of its call and the
// type of its answer; wire.h turns them into bytes.
namespace fulmar::table::replica {

// The server does not know the session, or another replicator has taken it. The replicator must connect again.
inline constexpr SqlState kNoSession = "55F01";

struct Nothing {};

// A table as its source had it at one moment. A replica stores it with each change that it applies.
struct Position {
  std::string source;
  uint64_t commit = 0;
  uint64_t sequence = 0;
  // Neither changes when rows are moved, and any write but a bulk one changes one of them.
  uint64_t rows_buffered = 0;
  uint64_t rows = 0;
  uint64_t definition_hash = 0;
  // Differs between any two states of the table.
  uint64_t stamp = 0;
};

struct Listed {
  Name name;
  bool is_table = false;
  bool is_replica = false;
  std::string origin;
  uint64_t definition_hash = 0;
  uint64_t stamp = 0;
};

// How two databases stand. The term rises each time that one is promoted over the other.
struct Standing {
  uint64_t term = 0;
  bool leads = false;
  // Of the tables that it had replicated when it was promoted.
  std::vector<std::string> patterns;
};

struct Identity {
  std::string database;
  // Another each time that the database is opened.
  uint64_t incarnation = 0;
};

struct Identify {
  static constexpr std::string_view kCall = "identify";
  using Answer = Identity;
};

// All schemas, tables and views that the patterns select, for a comparison that changes nothing.
struct List {
  static constexpr std::string_view kCall = "list";
  using Answer = std::vector<Listed>;

  std::vector<std::string> patterns;
};

// ---- To the source

struct Opened {
  std::string source;
  Standing standing;
  uint64_t session = 0;
  // Tells this replicator from earlier ones of the session.
  uint64_t attachment = 0;
  std::vector<Listed> objects;
};

// Starts to follow the source's commits for one target, or takes over `session` if the source still has it.
struct Open {
  static constexpr std::string_view kCall = "open";
  using Answer = Opened;

  std::string target;
  std::vector<std::string> patterns;
  uint64_t session = 0;
};

// Goes with each request of a session, so that a lost request or answer leaves nothing behind.
struct Ledger {
  // Of one offer: the groups that the target now has, and those that it needs whole. The others are offered again.
  struct Settlement {
    uint64_t offer = 0;
    std::vector<uint64_t> applied;
    std::vector<uint64_t> stale;
  };

  uint64_t session = 0;
  uint64_t attachment = 0;
  std::vector<Settlement> settlements;
  // Any other offer below `next_offer` has been abandoned.
  std::vector<uint64_t> open_offers;
  uint64_t next_offer = 0;
};

// Says that these must reach the target together, since a transaction may have changed them all.
struct Tie {
  static constexpr std::string_view kCall = "tie";
  using Answer = Nothing;

  Ledger ledger;
  std::vector<Name> names;
};

struct News {
  struct Item {
    Name name;
    int64_t changed_microseconds = 0;
  };

  std::vector<Item> items;
  uint64_t last = 0;
};

// What has changed after the News that gave `after`.
struct Poll {
  static constexpr std::string_view kCall = "poll";
  using Answer = News;

  Ledger ledger;
  uint64_t after = 0;
  // For up to a second, if nothing has.
  bool waits = false;
};

// What takes one name of the target to the source's state. Tablets are named by their ids on the source.
struct Delta {
  struct Tablet {
    // As EncodeChange gives a TabletAdded.
    std::string record;
    // Empty for the record of an external table, which has no file to move.
    std::string origin;
    std::string location;
    uint64_t bytes = 0;
    uint64_t fingerprint = 0;
  };

  Name name;
  // Both are empty if the source has nothing of that name. The second is as EncodeChange gives it.
  std::string origin;
  std::string definition;

  // The rest is for a table. `base` is the token of the delta that this one follows, or zero if it is whole.
  uint64_t base = 0;
  uint64_t token = 0;
  Position position;
  // In a whole delta of a table that was once a replica: how far it had followed its own source.
  std::optional<Position> fork;
  std::vector<Tablet> added;
  std::vector<uint64_t> removed;
  // The source has flushed, so `edit` has all of its buffer.
  bool resets_buffer = false;
  // A record of the log with one edit: deaths, new rows and marks. It counts buffered rows from the buffer's start.
  std::string edit;
};

// Names that must change together.
struct Group {
  std::vector<Name> names;
  // None while another offer has one of the names.
  std::vector<Delta> deltas;
};

// The source keeps the files of an offer until it is settled.
struct Offer {
  static constexpr std::string_view kCall = "offer";
  using Answer = std::vector<Group>;

  Ledger ledger;
  uint64_t offer = 0;
  std::vector<Name> names;
};

// The answer is the bytes of a tablet of an open offer.
struct Read {
  static constexpr std::string_view kCall = "read";

  uint64_t session = 0;
  std::string origin;
};

// ---- To the target

struct Followed {
  uint64_t incarnation = 0;
  // Its schemas and replicas that the patterns select. `is_replica` says whether they are of this source.
  std::vector<Listed> objects;
};

// Has the target accept the deltas of a session. An old primary stops taking writes here.
struct Follow {
  static constexpr std::string_view kCall = "follow";
  using Answer = Followed;

  std::string source;
  Standing standing;
  uint64_t session = 0;
  uint64_t attachment = 0;
  std::vector<std::string> patterns;
  bool may_overwrite = false;
};

struct Needs {
  struct File {
    std::string origin;
    std::string location;  // Where it may be put.
  };

  std::vector<File> files;
  // If it was asked for, a file that the replicator will find only if it reaches the target's store.
  std::string probe;
};

// Asks which tablets the target lacks for a group.
struct Prepare {
  static constexpr std::string_view kCall = "prepare";
  using Answer = Needs;

  struct File {
    Name table;
    std::string origin;
    uint64_t fingerprint = 0;
  };

  uint64_t session = 0;
  std::vector<Name> names;
  std::vector<File> files;
  bool wants_probe = false;
};

// The call is followed by the origin of a tablet that Prepare has asked for, and the body is its bytes.
inline constexpr std::string_view kStageCall = "stage/";

// Says that these tablets have been put where Prepare asked.
struct Adopt {
  static constexpr std::string_view kCall = "adopt";
  using Answer = Nothing;

  std::vector<std::string> origins;
};

struct Applied {
  // Those whose deltas do not follow from what the target has. If there are any, nothing was done.
  std::vector<Name> stale;
  // What has been set aside, for people.
  std::vector<std::string> notes;
};

// All or nothing. On return it is durable and visible.
struct Apply {
  static constexpr std::string_view kCall = "apply";
  using Answer = Applied;

  uint64_t session = 0;
  // A replicator that has given up on a request attaches anew, so the request can't arrive late and undo newer ones.
  uint64_t attachment = 0;
  std::vector<Delta> deltas;
};

struct TableStatus {
  std::string table;
  std::string state;  // "current", "behind", "copying", "failing" or "unsupported".
  uint64_t waiting_jobs = 0;
  // When its oldest change that the target lacks was made, since 1970. Zero if there is none.
  int64_t behind_since_microseconds = 0;
  std::string error;
};

// For system.replication.
struct Report {
  static constexpr std::string_view kCall = "report";
  using Answer = Identity;

  std::string source;           // Its URL.
  std::string source_database;  // Its id, if it is a Fulmar.
  std::vector<TableStatus> tables;
};

struct Promoted {
  uint64_t tables = 0;
  // Those that were last reported not to be current.
  std::vector<std::string> behind;
};

struct Promote {
  static constexpr std::string_view kCall = "promote";
  using Answer = Promoted;
};

}  // namespace fulmar::table::replica
