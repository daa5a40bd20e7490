#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "catalog/commit.h"

namespace fulmar::table {

using catalog::LogSequence;

// Where the records of the write-ahead log are kept. Not thread-safe.
class RecordLog {
 public:
  using Visit = std::function<void(LogSequence, std::string_view record)>;

  virtual ~RecordLog() = default;

  virtual LogSequence Last() const = 0;
  virtual uint64_t Bytes() const = 0;

  // Durable on return. A record that fails is taken back. If that fails too, it may yet be found, until a call to this
  // or to Repair has succeeded.
  virtual void Append(std::string_view record) = 0;
  virtual void Repair() = 0;

  // Says that the records before `start` are no longer needed.
  virtual void Trim(LogSequence start) = 0;

  // Reads the records again. Throws unless all from `start` to Last() are intact.
  virtual void Verify(LogSequence start) const = 0;
};

}  // namespace fulmar::table
