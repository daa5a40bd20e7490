#pragma once

#include <duckdb/common/types/data_chunk.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/byte_codec.h"
#include "base/shared_bytes.h"

// Chunks of rows as servers of one release send them to each other. A chunk is its number of rows, and then for each
// column two counted strings, its bits for valid rows if any is NULL and the bytes of its texts, and its values or
// their lengths, narrowed. A nested column is whole in the second string, in DuckDB's form. The types are not written.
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
    size_t value_bytes = 0;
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
  void ReadStrings(size_t rows, std::string_view bytes, duckdb::Vector& target);

  SharedBytes message_;
  ByteReader rest_;
};

}  // namespace fulmar::sql::distributed
