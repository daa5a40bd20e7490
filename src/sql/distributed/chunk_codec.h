#pragma once

#include <duckdb/common/types/data_chunk.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/byte_codec.h"
#include "base/shared_bytes.h"

// Chunks of rows as servers of one release send them to each other. A chunk is its number of rows, and then for each
// column three counted strings: its bits for valid rows if any is NULL, its values or their lengths, and their bytes.
// The last of these holds a nested column whole, in DuckDB's form. The types are not written.
namespace fulmar::sql::distributed {

// Gathers rows into a chunk. Not thread-safe.
class ChunkWriter {
 public:
  size_t Rows() const { return rows_; }
  // Up to a chunk in all, always of the same types.
  void Add(const duckdb::DataChunk& source, const duckdb::SelectionVector& rows, size_t count);
  // Appends the chunk, and begins another.
  void MoveTo(std::string& out);

 private:
  struct Column {
    duckdb::ValidityMask valid;
    std::string values;
    std::string bytes;
    std::optional<duckdb::Vector> nested;
  };

  void AddValues(const duckdb::Vector& source, const duckdb::SelectionVector& rows, size_t count, Column& column) const;

  std::vector<Column> columns_;
  size_t rows_ = 0;
};

// Not thread-safe.
class ChunkReader {
 public:
  explicit ChunkReader(SharedBytes message) : message_(std::move(message)), rest_(message_.view) {}

  bool AtEnd() const { return rest_.AtEnd(); }
  // The chunk is empty, and has the types of the one that was written. Its strings point into the message, and keep it.
  void Read(duckdb::DataChunk& chunk);

 private:
  void ReadStrings(std::string_view lengths, std::string_view bytes, duckdb::Vector& target) const;

  SharedBytes message_;
  ByteReader rest_;
};

}  // namespace fulmar::sql::distributed
