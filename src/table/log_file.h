#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "catalog/commit.h"

// The bytes of one file of the write-ahead log.
namespace fulmar::table::log_file {

inline constexpr uint32_t kVersion = 1;

// The salt is random, and goes into the checksums so that no user's data can pass for a record.
std::string Header(uint32_t salt);
void AppendRecord(uint32_t salt, catalog::LogSequence sequence, std::string_view record, std::string& out);

// Walks the records of a file whose bytes it borrows. Every error names the file.
class Reader {
 public:
  // Throws if the header is damaged or of a newer version.
  Reader(std::string name, std::string_view bytes);

  // False for a file whose creation a crash cut short.
  bool HasHeader() const { return offset_ > 0; }
  uint32_t Salt() const { return salt_; }
  // The end of the last record that it has given.
  size_t Offset() const { return offset_; }

  // The next record, which must have this number; nothing at the end, or at a torn record. Throws at a damaged one.
  std::optional<std::string_view> Next(catalog::LogSequence sequence);

 private:
  std::string name_;
  std::string_view bytes_;
  uint32_t salt_ = 0;
  size_t offset_ = 0;
};

}  // namespace fulmar::table::log_file
