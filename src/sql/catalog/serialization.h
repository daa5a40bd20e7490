#pragma once

#include <duckdb/common/serializer/binary_deserializer.hpp>
#include <duckdb/common/serializer/binary_serializer.hpp>
#include <duckdb/common/serializer/memory_stream.hpp>
#include <string>

// Types and syntax trees are stored as DuckDB stores them in its own files, a form that its later releases read.
namespace fulmar::sql {

template <typename Object>
std::string Serialize(const Object& object) {
  duckdb::SerializationOptions options;
  // Raising this calls for a new catalog::kCatalogVersion.
  options.storage_compatibility = duckdb::StorageCompatibility::FromIndex(duckdb::StorageVersion::V2_0_0);
  duckdb::MemoryStream stream;
  duckdb::BinarySerializer::Serialize(object, stream, options);
  return {duckdb::const_char_ptr_cast(stream.GetData()), stream.GetPosition()};
}

// Returns what Object::Deserialize does.
template <typename Object>
auto Deserialize(std::string bytes) {
  duckdb::MemoryStream stream(duckdb::data_ptr_cast(bytes.data()), bytes.size());
  duckdb::BinaryDeserializer deserializer(stream);
  deserializer.Begin();
  auto object = Object::Deserialize(deserializer);
  deserializer.End();
  return object;
}

}  // namespace fulmar::sql
