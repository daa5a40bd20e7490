#include "sql/streams/stream_writer.h"

#include <algorithm>

#include "sql/records/record_fault.h"
#include "sql/session/procedure.h"
#include "sql/streams/write_messages.h"
#include "table/tables.h"
#include "table/transaction.h"

namespace fulmar::sql {
namespace {

// How many messages that failed in SQL may wait for a good one to commit with. Each attempt passes over them all.
constexpr size_t kMostCarriedFailures = 128;

std::unique_ptr<Session> Connect(Database& database, const StreamDefinition& stream) {
  SessionOptions options{.is_service = true};
  for (const auto& [name, value] : stream.session_settings) options.settings.push_back({name, value});
  return database.Connect(options);
}

}  // namespace

StreamWriter::StreamWriter(Database& database, StreamKey key, std::string stored, const std::stop_token& stop)
    : key_(std::move(key)),
      stored_(std::move(stored)),
      stream_(StreamDefinition::Decode(stored_)),
      mark_(database.Tables().ReadMark(key_.table, key_.ProgressMark())),
      progress_(StreamProgress::Decode(mark_, stream_)),
      session_(Connect(database, stream_)),
      on_stop_(stop, [this] { session_->Cancel(); }) {}

StreamWriter::~StreamWriter() = default;

void StreamWriter::CheckPlan() {
  WithPlan([](Connection& /*connection*/) {});
}

// SQL does not say which row failed, so an attempt that fails is followed by one of half the size, and one that commits
// by one of twice the size. A bad message costs a number of attempts that is logarithmic in the distance to the last.
void StreamWriter::Write(std::span<Message> messages, const TopicPosition& end) {
  size_t carried = 0;  // The first messages, which have each failed alone.
  size_t tried = messages.size();
  while (true) {
    tried = std::min(tried, messages.size() - carried);
    const std::span<Message> part = messages.first(carried + tried);
    try {
      if (part.size() == messages.size()) return Commit(part, end);
      Commit(part, PositionAfter(part));
      messages = messages.subspan(part.size());
      carried = 0;
      tried = std::max<size_t>(1, 2 * tried);
    } catch (const Error& error) {
      if (tried > 1 && (IsFaultOfRecord(error) || error.State() == sqlstate::kOutOfMemory)) {
        tried /= 2;
      } else if (tried == 1 && IsFaultOfRecord(error)) {
        part.back().fault = error.what();
        tried = ++carried < kMostCarriedFailures ? 1 : 0;
      } else {
        throw;
      }
    }
  }
}

void StreamWriter::Commit(std::span<Message> messages, const TopicPosition& end) {
  StreamProgress next;
  std::string next_mark;
  WithPlan([&](Connection& connection) {
    next = progress_;
    next.position = end;
    if (!messages.empty()) WriteMessages(connection, stream_, *plan_, messages, next);
    next_mark = next.Encode(stream_);
    table::Transaction& transaction = WritingTransaction(connection);
    transaction.SetMark({.table = key_.table, .name = key_.ProgressMark(), .value = next_mark}, mark_);
    transaction.SetMark({.table = key_.table, .name = RetirementMark(stream_)}, "");
  });
  mark_ = std::move(next_mark);
  progress_ = std::move(next);
}

TopicPosition StreamWriter::PositionAfter(std::span<const Message> messages) const {
  TopicPosition position = progress_.position;
  for (const Message& message : messages) position.offsets[message.partition] = message.offset + 1;
  return position;
}

// Runs `work` as one transaction.
void StreamWriter::WithPlan(const std::function<void(Connection&)>& work) {
  RunProcedure(*session_, [&](Connection& connection) {
    const auto table = ReadingTransaction(connection).Current()->FindTable(key_.table);
    if (!table || !table->Definition().streams.contains(key_.name) ||
        table->Definition().streams.at(key_.name) != stored_) {
      throw Error(sqlstate::kConflict, "the stream has been altered or dropped");
    }
    if (table->SharedDefinition() != planned_table_) {
      plan_ = std::make_unique<BatchPlan>(
          PlanBatches(connection, table->Definition(), stream_, StreamOptions::Read(stream_.options)));
      planned_table_ = table->SharedDefinition();
    }
    work(connection);
  });
}

}  // namespace fulmar::sql
