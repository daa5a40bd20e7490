#include "table/flusher.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "catalog/stored_tablets.h"
#include "catalog/tablet_files.h"
#include "table/committer.h"
#include "table/replica/ends.h"

namespace fulmar::table {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kCheckInterval{200};
constexpr std::chrono::seconds kRetryDelay{1};
constexpr std::chrono::seconds kLongestUnflushed{60};
// Storing marks holds up commits, so few are left to gather.
constexpr size_t kMostUnflushedMarks = 4096;
// Bounds the time that a restart takes.
constexpr uint64_t kMostLogBytes = uint64_t{256} << 20;
constexpr unsigned kReplicaPatience = 4;

bool IsDue(const Unflushed::Table& unflushed, const catalog::TableSnapshot& table, size_t most_bytes) {
  return table.BufferEnd() - table.BufferStart() >= format::kDefaultTabletRows || table.BufferBytes() >= most_bytes ||
         unflushed.marks >= kMostUnflushedMarks || Clock::now() - unflushed.since >= kLongestUnflushed;
}

// A replica gets its tablets from its source, and a flush of its own makes the next delta a whole one.
bool IsReplicaDue(const Unflushed::Table& unflushed, bool are_buffers_full) {
  return are_buffers_full || unflushed.marks >= kReplicaPatience * kMostUnflushedMarks ||
         Clock::now() - unflushed.since >= kReplicaPatience * kLongestUnflushed;
}

}  // namespace

Flusher::Flusher(Tables& tables, Committer& committer)
    : tables_(tables), committer_(committer), thread_([this](const std::stop_token& stop) { Run(stop); }) {
  pthread_setname_np(thread_.native_handle(), "flusher");
  committer_.SetFlushFailure(nullptr);
  committer_.OnGrowth([this] {
    const std::scoped_lock lock(mutex_);
    is_woken_ = true;
    woken_.notify_one();
  });
}

Flusher::~Flusher() {
  committer_.OnGrowth(nullptr);
  thread_.request_stop();
  thread_.join();
  committer_.SetFlushFailure(std::make_exception_ptr(Error(sqlstate::kShuttingDown, "the database is closing")));
}

void Flusher::Run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (tables_.IsWriter() && FlushOne()) continue;
    LoadResidentTables(stop);
    tables_.Replication().Expire();
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, stop, kCheckInterval, [&] { return std::exchange(is_woken_, false); });
  }
}

// Takes the largest buffer that is due. All are due when they fill half their room, and the oldest when the log is
// long.
bool Flusher::FlushOne() {
  const auto snapshot = tables_.Latest();
  const WriteCounts counts = committer_.Counts();
  const size_t half = tables_.MostBufferBytes() / 2;
  const std::vector<Unflushed::Table> unflushed = committer_.UnflushedTables().Tables();
  const auto oldest = std::ranges::min_element(unflushed, {}, &Unflushed::Table::first);
  catalog::Snapshot::Table chosen;
  for (const Unflushed::Table& candidate : unflushed) {
    const catalog::Snapshot::Table table = snapshot->FindTable(candidate.id);
    const auto failure = failures_.find(candidate.id);
    if (!table || (failure != failures_.end() && Clock::now() - failure->second < kRetryDelay)) continue;
    const bool is_replica = table->Definition().lineage.is_replica;
    const bool pins_long_log =
        candidate.id == oldest->id && counts.log_bytes >= kMostLogBytes * (is_replica ? kReplicaPatience : 1);
    const bool is_due =
        pins_long_log || (is_replica ? IsReplicaDue(candidate, counts.buffer_bytes >= tables_.MostBufferBytes())
                                     : IsDue(candidate, *table, counts.buffer_bytes >= half ? 1 : half));
    if (is_due && (!chosen || table->BufferBytes() > chosen->BufferBytes())) chosen = table;
  }
  if (!chosen) return false;
  const catalog::TableId id = chosen->Definition().id;
  try {
    tables_.Flush(id);
    failures_.erase(id);
    committer_.SetFlushFailure(nullptr);
  } catch (const std::exception& error) {
    if (failures_.insert_or_assign(id, Clock::now()).second) {
      Log(LogLevel::kError, "can't flush table \"{}\", and will keep trying: {}", chosen->Definition().name,
          error.what());
    }
    committer_.SetFlushFailure(std::current_exception());
  }
  return true;
}

void Flusher::LoadResidentTables(const std::stop_token& stop) {
  const auto snapshot = tables_.Latest();
  const uint64_t placement = tables_.Shared() != nullptr ? tables_.Shared()->PlacementVersion() : 0;
  if (std::exchange(loaded_placement_, placement) != placement) {
    loaded_revision_ = 0;
    for (auto& [table, tablets] : loaded_) tablets.reset();
  }
  std::erase_if(loaded_, [&](const auto& entry) { return !snapshot->FindTable(entry.first); });
  for (const catalog::Snapshot::Table& table :
       snapshot->TablesChangedSince(std::exchange(loaded_revision_, snapshot->Revision()))) {
    const catalog::TableDefinition& definition = table->Definition();
    const bool has_changed = definition.is_resident
                                 ? std::exchange(loaded_[definition.id], table->Stored()).lock() != table->Stored()
                                 : loaded_.erase(definition.id) > 0;
    try {
      if (has_changed) Load(*table, stop);
    } catch (const std::exception& error) {
      Log(LogLevel::kWarning, "table \"{}\" is not wholly in memory: {}", definition.name, error.what());
    }
  }
}

void Flusher::Load(const catalog::TableSnapshot& table, const std::stop_token& stop) const {
  const Sharing* sharing = tables_.Shared();
  for (catalog::TabletPosition tablet = 0; tablet < table.StoredTabletCount() && !stop.stop_requested(); ++tablet) {
    const catalog::TabletFile& file = *table.Stored()->At(tablet).file;
    if (!table.Definition().is_resident || (sharing != nullptr && !sharing->Serves(table, tablet))) {
      file.EndResidence();
    } else if (!file.Prepare(table.Definition())) {
      throw Error(sqlstate::kOutOfMemory, "it needs a higher memory limit");
    }
  }
}

}  // namespace fulmar::table
