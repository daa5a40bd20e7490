#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>

#include "catalog/commit.h"
#include "store/local_file.h"

namespace fulmar::table {

using catalog::LogSequence;

// The write-ahead log: numbered records in a folder of files. docs/storage.md gives the bytes. Not thread-safe.
//
// A record is synced before the next is written, so a crash can tear only the last one. A bad record that has a good
// one after it is therefore damage.
class WriteLog {
 public:
  using Visit = std::function<void(LogSequence, std::string_view record)>;

  // Calls `visit` for each record from `start` on, and drops a torn last one. Throws, having changed nothing, if the
  // log is damaged, is of a newer version, or lacks any record from `start` to `end`.
  WriteLog(std::filesystem::path folder, LogSequence start, LogSequence end, const Visit& visit);

  LogSequence Last() const { return last_; }
  uint64_t Bytes() const;

  // Durable on return, as record Last(). A record that fails is taken back. If that fails too, a restart may yet
  // find it, until a call to this or to Repair has succeeded.
  void Append(std::string_view record);
  void Repair();

  // Removes the files that have no record from `start` on.
  void Trim(LogSequence start);

  // Reads the files again. Throws unless they have every record from `start` to Last(), intact.
  void Verify(LogSequence start) const;

 private:
  struct File {
    LogSequence first = 0;
    // Up to the end of its last record.
    uint64_t bytes = 0;
    uint32_t salt = 0;
  };
  struct Contents {
    std::deque<File> files;
    LogSequence last = 0;
  };

  Contents Read(LogSequence start, LogSequence end, const Visit& visit) const;
  void StartFile();
  std::filesystem::path PathOf(const File& file) const;

  std::filesystem::path folder_;
  std::deque<File> files_;
  LogSequence last_ = 0;
  // The last of the files, with its size. It is longer than its records by some zeroes.
  std::optional<store::LocalFile> open_;
  uint64_t open_bytes_ = 0;
  bool needs_repair_ = false;
};

}  // namespace fulmar::table
