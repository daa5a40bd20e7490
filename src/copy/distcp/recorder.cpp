#include "copy/distcp/recorder.h"

#include <algorithm>

#include "base/log.h"

namespace fulmar::copy::distcp {
namespace {

constexpr size_t kLogPartBytes = size_t{16} << 20;
constexpr std::string_view kSuccessMarker = "_SUCCESS";

// DistCp counts a file once for each chunk that -blocksperchunk cuts it into.
uint64_t ChunksOf(const store::FileStatus& status, unsigned blocks_per_chunk) {
  const uint64_t chunk_bytes = status.attributes.block_bytes.value_or(0) * blocks_per_chunk;
  return chunk_bytes == 0 || status.size == 0 ? 1 : (status.size + chunk_bytes - 1) / chunk_bytes;
}

}  // namespace

void Recorder::Record(const Event& event) {
  if (event.kind == Event::Kind::kDeleted) return;
  if (event.error != nullptr) Log(LogLevel::kWarning, "{}", event.error->what());
  if (event.kind == Event::Kind::kIgnored) return;

  const std::scoped_lock lock(mutex_);
  if (event.kind == Event::Kind::kFolder) {
    ++counters_[Counter::kFolders];
  } else {
    RecordFile(event);
  }
  if (options_.track_folder) {
    listing_[event.target.substr(options_.target.path == "/" ? 0 : options_.target.path.size())] = {event.source,
                                                                                                    event.status};
  }
  if (log_.size() >= kLogPartBytes) WriteLogPart();
}

void Recorder::RecordFile(const Event& event) {
  const uint64_t chunks = ChunksOf(event.status, options_.blocks_per_chunk);
  const auto count = [&](Counter files, Counter bytes) {
    counters_[files] += chunks;
    counters_[bytes] += chunks * event.status.size;
  };
  const auto log_sizes = [&](std::string_view label) {
    if (!options_.is_verbose) return;
    log_ += fmt::format("{}: source={}, size={} --> target={}, size={}\n", label, Qualified(event.source),
                        event.status.size, Qualified(WithPath(options_.target, event.target)),
                        event.old_status == nullptr ? 0 : event.old_status->size);
  };
  if (event.kind == Event::Kind::kSkipped) {
    count(Counter::kSkipped, Counter::kBytesSkipped);
    if (options_.log_folder) log_ += fmt::format("SKIP: {}\n", Qualified(event.source));
    log_sizes("FILE_SKIPPED");
  } else if (event.kind == Event::Kind::kFailed) {
    count(Counter::kFailed, Counter::kBytesFailed);
    if (options_.log_folder) log_ += fmt::format("FAIL: {} - {}\n", Qualified(event.source), event.error->what());
  } else {
    count(Counter::kCopied, Counter::kBytesExpected);
    counters_[Counter::kBytesCopied] += event.bytes_moved;
    log_sizes("FILE_COPIED");
  }
}

void Recorder::WriteLogPart() {
  files_.WriteFile(Under(*options_.log_folder, fmt::format("part-m-{:05}", log_parts_)), log_);
  ++log_parts_;
  log_.clear();
}

void Recorder::StartLog() {
  if (!options_.log_folder) return;
  files_.WriteFile(Under(*options_.log_folder, "part-m-00000"), "");
  files_.Remove(Under(*options_.log_folder, kSuccessMarker), store::FileKind::kFile);
}

void Recorder::FinishLog(bool has_succeeded) {
  if (!options_.log_folder) return;
  WriteLogPart();
  if (has_succeeded) files_.WriteFile(Under(*options_.log_folder, kSuccessMarker), "");
}

Counters Recorder::Count(const Summary& summary) const {
  Counters counters = counters_;
  counters[Counter::kBandwidth] =
      static_cast<uint64_t>(static_cast<double>(summary.bytes_copied) / std::max(summary.total_seconds, 1.0));
  return counters;
}

}  // namespace fulmar::copy::distcp
