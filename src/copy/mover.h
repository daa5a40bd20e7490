#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "store/file_system.h"

namespace fulmar::copy {

class Stores;

// A file of one part, or one part of a larger file, to be moved. Plain data, and safe to run twice.
struct Task {
  store::Url source;
  store::FileStatus status;  // The version of the source to read.
  store::Url target;
  // The coordinator has begun an upload of several parts. The mover begins that of one part, if it has no id.
  store::Upload upload;
  uint64_t part_index = 0;
  // Whether `upload` has the time of an object's listing, and is to get the one that its writer stated.
  bool wants_stated_time = false;
  // If set, the source's bytes past the end of this version of the target are appended to it.
  std::optional<store::FileStatus> append_to;
  // Under a bandwidth limit, the most bytes to move between calls to the meter. Otherwise zero.
  uint64_t step_bytes = 0;
};

// Plain data.
struct Outcome {
  store::Part read;
  store::Part written;
  store::Upload upload;  // As it was begun, if the mover did that and left it to the coordinator to commit.
  bool is_committed = false;
  // A source that can't be read is told apart from other failures, which are thrown.
  std::string read_failure_state;
  std::string read_failure;
  uint64_t retries = 0;  // Those made in another process.
};

// Told of bytes as they move. It waits for the job's bandwidth, and throws sqlstate::kCancelled if the job is stopping.
using Meter = std::function<void(uint64_t bytes)>;

// Where a job's bytes are moved: in this process, or in others. Thread-safe.
class Mover {
 public:
  virtual ~Mover() = default;
  // Returns when the task is done. The coordinator retries it after kUnavailable, kChecksumMismatch or kFileChanged.
  virtual Outcome Move(const Task& task, const Meter& meter) = 0;
};

class LocalMover final : public Mover {
 public:
  // The stores outlive this.
  explicit LocalMover(Stores& stores) : stores_(stores) {}

  Outcome Move(const Task& task, const Meter& meter) override;

 private:
  Stores& stores_;
};

}  // namespace fulmar::copy
