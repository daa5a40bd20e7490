#include "ingest/kafka/consumer.h"

#include <algorithm>
#include <memory_resource>
#include <utility>

#include "base/log.h"
#include "base/pause.h"
#include "base/priority.h"
#include "ingest/kafka/csv_fields.h"
#include "ingest/kafka/fetcher.h"
#include "ingest/kafka/position.h"
#include "ingest/kafka/topic_inspector.h"
#include "sql/streams/stream_writer.h"
#include "table/tables.h"

namespace fulmar::ingest::kafka {
namespace {

using Clock = std::chrono::steady_clock;
using State = sql::StreamStatus::State;

constexpr std::chrono::milliseconds kFirstRetryDelay{100};
constexpr std::chrono::milliseconds kLongestRetryDelay{3000};
// How often the lag is measured, and a quiet topic is looked at.
constexpr std::chrono::milliseconds kInspectionInterval{500};

}  // namespace

Consumer::Consumer(sql::Database& database, sql::StreamKey key, std::string stored)
    : database_(database),
      board_(sql::StatusBoard::Of(database)),
      key_(std::move(key)),
      stored_(std::move(stored)),
      status_{.state = State::kStarting},
      retry_delay_(kFirstRetryDelay),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

Consumer::~Consumer() {
  thread_.request_stop();
  thread_.join();
  board_.Remove(key_);
}

void Consumer::Run(const std::stop_token& stop) {
  LowerThreadPriority();
  board_.Post(key_, status_);
  while (!stop.stop_requested()) {
    try {
      Attempt(stop);
    } catch (const std::exception& error) {
      if (stop.stop_requested() || !IsCurrent()) return;
      // A fault that lasts is logged only as it begins.
      const bool is_new = status_.state != State::kRetrying ||
                          (retry_delay_ < kLongestRetryDelay && error.what() != status_.last_error);
      status_.state = State::kRetrying;
      NoteError(error.what(), is_new);
      Pause(retry_delay_, stop);
      retry_delay_ = std::min(2 * retry_delay_, kLongestRetryDelay);
    }
  }
}

void Consumer::Attempt(const std::stop_token& stop) {
  sql::StreamWriter writer(database_, key_, stored_, stop);
  const auto options = sql::StreamOptions::Read(writer.Definition().options);
  TopicInspector inspector(options, stop);
  if (writer.Definition().is_paused) return Watch(inspector, writer, stop);
  while (!stop.stop_requested()) Read(Locate(inspector, writer, options), inspector, writer, options, stop);
}

// Commits a position that the topic has, in each of its partitions.
TopicShape Consumer::Locate(TopicInspector& inspector, sql::StreamWriter& writer, const sql::StreamOptions& options) {
  TopicShape shape = inspector.Describe();
  const TopicExtent extent{shape.id, inspector.Offsets(shape, sql::TopicEnd::kEarliest),
                           inspector.Offsets(shape, sql::TopicEnd::kLatest)};
  if (inspector.Describe().id != shape.id) throw Error(sqlstate::kConflict, "the topic is being recreated");
  status_.ends = shape.id == writer.Position().topic_id ? extent.latest : sql::Offsets();
  writer.CheckPlan();
  const Resumption resumption = Resume(writer.Position(), extent, options);
  if (resumption.position != writer.Position()) writer.Write({}, resumption.position);
  status_.ends = extent.latest;
  if (!resumption.loss.empty()) NoteError(resumption.loss, /*is_logged=*/true);
  // A fault may lie in the messages that wait, and is not over until some have been committed.
  if (status_.state == State::kStarting || resumption.position.offsets == extent.latest) NoteRunning();
  return shape;
}

// Returns when the topic has been recreated or has more partitions.
void Consumer::Read(const TopicShape& shape, TopicInspector& inspector, sql::StreamWriter& writer,
                    const sql::StreamOptions& options, const std::stop_token& stop) {
  Fetcher fetcher(options, writer.Position().offsets);
  Clock::time_point measured = Clock::now();
  while (true) {
    FetchedBatch batch = fetcher.Next(kInspectionInterval, stop);
    // librdkafka would read a new topic from the old one's offsets. If the id is unchanged now, it has not.
    if (inspector.Describe() != shape) return;
    if (batch.end != writer.Position().offsets) {
      std::pmr::monotonic_buffer_resource fields;
      if (!options.is_json) SplitCsvFields(batch.messages, options, fields);
      writer.Write(batch.messages, {shape.id, batch.end});
      NoteRunning();
    }
    if (Clock::now() - measured >= kInspectionInterval) {
      status_.ends = inspector.Offsets(shape, sql::TopicEnd::kLatest);
      board_.Post(key_, status_);
      measured = Clock::now();
    }
  }
}

// A paused stream only measures its lag.
void Consumer::Watch(TopicInspector& inspector, const sql::StreamWriter& writer, const std::stop_token& stop) {
  for (bool goes_on = true; goes_on; goes_on = Pause(kInspectionInterval, stop)) {
    const TopicShape shape = inspector.Describe();
    status_.ends =
        shape.id == writer.Position().topic_id ? inspector.Offsets(shape, sql::TopicEnd::kLatest) : sql::Offsets();
    NoteRunning();
  }
}

bool Consumer::IsCurrent() const {
  const auto streams = sql::StoredStreams(*database_.Tables().Latest());
  const auto found = streams.find(key_);
  return found != streams.end() && found->second == stored_;
}

void Consumer::NoteRunning() {
  if (status_.state == State::kRetrying) Log(LogLevel::kInfo, "stream {} has recovered", key_.name);
  status_.state = State::kRunning;
  retry_delay_ = kFirstRetryDelay;
  board_.Post(key_, status_);
}

void Consumer::NoteError(const std::string& error, bool is_logged) {
  if (is_logged) Log(LogLevel::kWarning, "stream {}: {}", key_.name, error);
  ++status_.faults;
  status_.last_error = error;
  status_.last_error_at = std::chrono::system_clock::now();
  board_.Post(key_, status_);
}

}  // namespace fulmar::ingest::kafka
