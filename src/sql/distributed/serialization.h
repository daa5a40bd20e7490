#pragma once

#include <duckdb/common/serializer/binary_deserializer.hpp>
#include <duckdb/common/serializer/binary_serializer.hpp>
#include <duckdb/common/serializer/memory_stream.hpp>
#include <functional>
#include <string_view>

// Objects in DuckDB's binary form, one after another. Only the same release can read them.
namespace fulmar::sql::distributed {

class ObjectWriter {
 public:
  void Write(const std::function<void(duckdb::Serializer&)>& write);

  // Valid until the next change.
  std::string_view Bytes() const;

 private:
  duckdb::MemoryStream stream_;
};

// It borrows its arguments.
class ObjectReader {
 public:
  // Plans need a context.
  explicit ObjectReader(std::string_view bytes, duckdb::ClientContext* context = nullptr);

  void Read(const std::function<void(duckdb::Deserializer&)>& read);

 private:
  duckdb::MemoryStream stream_;
  duckdb::ClientContext* context_;
};

}  // namespace fulmar::sql::distributed
