#pragma once

#include <duckdb/common/serializer/binary_deserializer.hpp>
#include <duckdb/common/serializer/binary_serializer.hpp>
#include <duckdb/common/serializer/memory_stream.hpp>
#include <duckdb/common/types/data_chunk.hpp>
#include <functional>
#include <string_view>

// Objects in DuckDB's binary form, one after another. Only the same release can read them.
namespace fulmar::sql::distributed {

class ObjectWriter {
 public:
  void Write(const std::function<void(duckdb::Serializer&)>& write);
  // Its vectors are flat. Its types are not written.
  void Write(duckdb::DataChunk& chunk);

  // Valid until the next change.
  std::string_view Bytes() const;
  void Clear() { stream_.Rewind(); }

 private:
  duckdb::MemoryStream stream_;
};

// It borrows its arguments.
class ObjectReader {
 public:
  // Plans need a context.
  explicit ObjectReader(std::string_view bytes, duckdb::ClientContext* context = nullptr);

  bool AtEnd() const { return stream_.GetPosition() == stream_.GetCapacity(); }
  void Read(const std::function<void(duckdb::Deserializer&)>& read);
  // The chunk is empty, and has the types of the one that was written.
  void Read(duckdb::DataChunk& chunk);

 private:
  duckdb::MemoryStream stream_;
  duckdb::ClientContext* context_;
};

}  // namespace fulmar::sql::distributed
