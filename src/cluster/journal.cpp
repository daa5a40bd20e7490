#include "cluster/journal.h"

#include <crc32c/crc32c.h>

#include <charconv>
#include <random>
#include <thread>

#include "base/in_parallel.h"
#include "base/struct_codec.h"
#include "base/version.h"
#include "base/wall_clock.h"
#include "catalog/change_codec.h"
#include "cluster/postgres/metadata.h"
#include "cluster/postgres/schema.h"

namespace fulmar::cluster {
namespace {

constexpr std::string_view kRecordMagic = "FULMARLR";
constexpr uint64_t kRecordVersion = 1;
constexpr size_t kMostRememberedBytes = size_t{32} << 20;
constexpr size_t kMostRemembered = 4096;
constexpr uint64_t kEntriesAtOnce = 64;
constexpr std::chrono::milliseconds kRetryDelay{50};
// How long a turn is waited for before it is checked whether its holder still has a lease, and at the most.
constexpr std::chrono::milliseconds kLockTimeout{250};
constexpr std::chrono::minutes kLongestWaitForTurn{3};
constexpr SqlState kLockNotAvailable = "55P03";

std::string EncodeRecordFile(std::string_view record) {
  std::string file(kRecordMagic);
  PutNumber(kRecordVersion, file);
  PutNumber(crc32c::Crc32c(record), file);
  PutBytes(record, file);
  return file;
}

}  // namespace

size_t Entry::Bytes() const {
  size_t bytes = record.size();
  for (const std::string& change : changes) bytes += change.size();
  return bytes;
}

table::JournalEntry Entry::Decoded() const {
  if (!record.empty()) return {std::nullopt, record, author};
  catalog::Commit commit{last_commit, time_microseconds, {}, last_record, log_start};
  for (const std::string& change : changes) commit.changes.push_back(DecodeStoredChange(change));
  return {std::move(commit), {}, author};
}

class Journal::Turn final : public table::Sharing::Turn {
 public:
  Turn(Journal& journal, JournalPosition head) : journal_(journal), head_(head) {}

  ~Turn() override {
    journal_.tickets_.clear();
    try {
      if (journal_.session_) journal_.session_->Run("SELECT pg_advisory_unlock_all()");
    } catch (const Error&) {
      journal_.session_.reset();
    }
  }

  JournalPosition Head() const override { return head_; }
  void Include(uint64_t ticket) override { journal_.tickets_.push_back(ticket); }

 private:
  Journal& journal_;
  JournalPosition head_;
};

PostgresConnection& Journal::TurnSession() {
  if (session_) return *session_;
  session_ = pool_.Connect();
  session_->RunScript(fmt::format("SET lock_timeout = {}", kLockTimeout.count()));
  return *session_;
}

void Journal::Persist(const std::function<void()>& attempt) {
  for (const Clock::time_point start = Clock::now();;) {
    try {
      return attempt();
    } catch (const Error& error) {
      const bool is_locked = error.State() == kLockNotAvailable;
      if (!is_locked && error.State() != kUnreachable) throw;
      if (!is_locked) session_.reset();
      if (Clock::now() - start > (is_locked ? kLongestWaitForTurn : options_.Patience())) {
        throw Error(kUnavailable, "can't write to {}", error.what());
      }
      is_locked ? void(pool_.Run("SELECT fulmar.evict()")) : std::this_thread::sleep_for(kRetryDelay);
    }
  }
}

std::unique_ptr<table::Sharing::Turn> Journal::TakeTurn(Term term) {
  JournalPosition head = 0;
  Persist([&] { head = TurnSession().Run("SELECT fulmar.take_turn()").Number(0, 0); });
  turn_term_ = term;
  return std::make_unique<Turn>(*this, head);
}

void Journal::Append(const catalog::Commit& commit) {
  Entry entry{turn_term_, commit.time_microseconds, commit.number, commit.log_end, commit.log_start};
  std::vector<catalog::PostgresStatement> updates;
  for (const catalog::Change& change : commit.changes) {
    const uint64_t position = entry.changes.size();
    const std::string& body = entry.changes.emplace_back(catalog::EncodeChange(change));
    updates.push_back(
        {"INSERT INTO fulmar.changes VALUES ($1, $2, $3)", {commit.number, position, PostgresValue::Bytes(body)}});
    AddStateUpdate(change, body, commit.number, position, updates);
  }
  Append(std::move(entry), "", std::move(updates));
}

void Journal::Append(const catalog::Snapshot& latest, std::string_view record) {
  const Entry entry{.author = turn_term_,
                    .time_microseconds = NowMicroseconds(),
                    .last_commit = latest.Number(),
                    .last_record = latest.Sequence() + 1,
                    .record = std::string(record)};
  // A file counts only once the journal names it, so a writer that has lost its lease does no harm by writing one.
  const std::string file =
      fmt::format("{}/{:020}-{}-{:016x}.log", kLogFolder, entry.last_record, turn_term_, NewTicket());
  storage_.Write(file, EncodeRecordFile(record));
  Append(entry, file, {});
}

void Journal::Append(Entry entry, const std::string& record_file, std::vector<catalog::PostgresStatement> updates) {
  const uint64_t ticket = tickets_.emplace_back(NewTicket());
  updates.insert(updates.begin(),
                 {"SELECT fulmar.append(($1, $2, $3, $4, $5, $6, $7, nullif($8, ''), clock_timestamp()))",
                  {entry.Position(), entry.author, PostgresArray(std::exchange(tickets_, {})), entry.time_microseconds,
                   entry.last_commit, entry.last_record, entry.log_start, record_file}});
  // A try whose answer was lost may have succeeded. The next one then fails, and the journal tells why.
  bool is_in_doubt = false;
  try {
    Persist([&] {
      PostgresConnection& session = TurnSession();
      try {
        session.RunTogether(updates);
      } catch (const Error& error) {
        is_in_doubt |= error.State() == kUnreachable;
        if (!is_in_doubt || error.State() != sqlstate::kConflict) throw;
        is_in_doubt = FindTicket(ticket, entry.Position() - 1).has_value();
        if (!is_in_doubt) throw;
      }
    });
  } catch (const Error& error) {
    if (is_in_doubt) throw Error(kOutcomeUnknown, "the commit may or may not have been made: {}", error.what());
    throw;
  }
  appended_(entry);
  Remember(std::move(entry));
}

std::optional<JournalPosition> Journal::FindTicket(uint64_t ticket, JournalPosition after) {
  const PostgresRows found =
      pool_.Run("SELECT position FROM fulmar.journal WHERE position > $1 AND $2 = ANY(tickets)", {after, ticket});
  return found.Count() == 0 ? std::nullopt : std::optional(found.Number(0, 0));
}

void Journal::Remember(Entry entry) {
  if (!entry.record.empty()) CountRecord(entry.last_record, entry.record.size());
  const size_t bytes = entry.Bytes();
  const std::scoped_lock lock(mutex_);
  if (const auto [place, is_new] = remembered_.try_emplace(entry.Position()); is_new) {
    place->second = std::move(entry);
    remembered_bytes_ += bytes;
  }
  while (remembered_.size() > kMostRemembered || (remembered_bytes_ > kMostRememberedBytes && remembered_.size() > 1)) {
    remembered_bytes_ -= remembered_.extract(remembered_.begin()).mapped().Bytes();
  }
}

std::vector<Entry> Journal::Recall(JournalPosition first, JournalPosition last) const {
  const std::scoped_lock lock(mutex_);
  std::vector<Entry> entries;
  for (auto entry = remembered_.find(first); entry != remembered_.end() && entry->first == first && first <= last;
       ++entry, ++first) {
    entries.push_back(entry->second);
  }
  return entries;
}

std::vector<Entry> Journal::Read(JournalPosition first, JournalPosition last) {
  std::vector<Entry> entries = Recall(first, last);
  if (!entries.empty()) return entries;
  // One statement, so that a commit can't be forgotten between its row and its changes.
  const PostgresRows rows = pool_.Run(R"(
    SELECT journal.position, author, time_microseconds, last_commit, last_record, log_start, record_file, body
    FROM fulmar.journal LEFT JOIN fulmar.changes ON record_file IS NULL AND commit_number = last_commit
    WHERE journal.position BETWEEN $1 AND $2 ORDER BY journal.position, changes.position)",
                                      {first, std::min(last, first + kEntriesAtOnce - 1)});
  std::vector<std::string> files;
  for (size_t row = 0; row < rows.Count() && rows.Number(row, 0) <= first + entries.size(); ++row) {
    if (rows.Number(row, 0) == first + entries.size()) {
      entries.push_back({rows.Number(row, 1), static_cast<int64_t>(rows.Number(row, 2)), rows.Number(row, 3),
                         rows.Number(row, 4), rows.Number(row, 5)});
      files.push_back(rows.Bytes(row, 6));
    }
    if (std::string body = rows.Bytes(row, 7); !body.empty()) entries.back().changes.push_back(std::move(body));
  }
  InParallel(entries.size(), [&](size_t index) {
    if (!files[index].empty()) entries[index].record = ReadRecord(files[index]);
  });
  for (const Entry& entry : entries) Remember(entry);
  return entries;
}

void Journal::VisitRecords(catalog::LogSequence first, catalog::LogSequence last,
                           const table::RecordLog::Visit& visit) {
  for (; first <= last; first += kEntriesAtOnce) {
    std::vector<std::string> records(std::min(kEntriesAtOnce, last - first + 1));
    const PostgresRows files = pool_.Run(R"(
      SELECT record_file FROM fulmar.journal WHERE record_file IS NOT NULL AND last_record >= $1 AND last_record < $2
      ORDER BY last_record)",
                                         {first, first + records.size()});
    if (files.Count() != records.size()) {
      throw Error(sqlstate::kCorruptData, "the catalog in PostgreSQL lacks some of the records from {} on", first);
    }
    InParallel(records.size(), [&](size_t index) { records[index] = ReadRecord(files.Bytes(index, 0)); });
    for (size_t index = 0; index < records.size(); ++index) {
      CountRecord(first + index, records[index].size());
      visit(first + index, records[index]);
    }
  }
}

std::string Journal::ReadRecord(const std::string& file) const {
  const SharedBytes bytes = storage_.Read(file);
  const auto fail = [&](std::string_view fault) {
    throw Error(sqlstate::kCorruptData, "the record of the log in {} {}", storage_.Location(file), fault);
  };
  std::string_view rest = bytes.view;
  if (TakeBytes(rest, kRecordMagic.size(), fail) != kRecordMagic) fail("is not one");
  if (const uint64_t version = TakeNumber(rest, fail); version > kRecordVersion) {
    throw Error(sqlstate::kUnsupported, "{} has log version {}, but Fulmar {} reads only up to {}; use a newer Fulmar",
                storage_.Location(file), version, Version(), kRecordVersion);
  }
  const uint64_t checksum = TakeNumber(rest, fail);
  const std::string_view record = TakeBytes(rest, TakeNumber(rest, fail), fail);
  if (record.empty() || crc32c::Crc32c(record) != checksum) fail("does not match its checksum");
  return std::string(record);
}

JournalPosition Journal::FirstRemembered() const {
  const std::scoped_lock lock(mutex_);
  return remembered_.empty() ? 0 : remembered_.begin()->first;
}

void Journal::CountRecord(catalog::LogSequence sequence, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (record_bytes_.emplace(sequence, bytes).second) log_bytes_ += bytes;
}

uint64_t Journal::LogBytes() const {
  const std::scoped_lock lock(mutex_);
  return log_bytes_;
}

void Journal::TrimLog(catalog::LogSequence start) {
  const std::scoped_lock lock(mutex_);
  while (!record_bytes_.empty() && record_bytes_.begin()->first < start) {
    log_bytes_ -= record_bytes_.extract(record_bytes_.begin()).mapped();
  }
}

std::optional<catalog::LogSequence> SequenceOfFile(const std::string& name) {
  const std::string_view own = std::string_view(name).substr(name.rfind('/') + 1);
  catalog::LogSequence sequence = 0;
  const bool has_number = std::from_chars(own.data(), own.data() + own.size(), sequence).ec == std::errc();
  return has_number && own.ends_with(".log") ? std::optional(sequence) : std::nullopt;
}

uint64_t NewTicket() {
  thread_local std::mt19937_64 random(uint64_t{std::random_device()()} << 32 | std::random_device()());
  return std::uniform_int_distribution<int64_t>(1)(random);
}

}  // namespace fulmar::cluster
