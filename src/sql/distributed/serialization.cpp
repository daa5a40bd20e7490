#include "sql/distributed/serialization.h"

namespace fulmar::sql::distributed {

void ObjectWriter::Write(const std::function<void(duckdb::Serializer&)>& write) {
  duckdb::SerializationOptions options;
  options.storage_compatibility = duckdb::StorageCompatibility::Latest();
  duckdb::BinarySerializer serializer(stream_, options);
  serializer.Begin();
  write(serializer);
  serializer.End();
}

std::string_view ObjectWriter::Bytes() const {
  return {duckdb::const_char_ptr_cast(stream_.GetData()), stream_.GetPosition()};
}

// DuckDB's stream has no form that only reads.
ObjectReader::ObjectReader(std::string_view bytes, duckdb::ClientContext* context)
    : stream_(duckdb::data_ptr_cast(const_cast<char*>(bytes.data())), bytes.size()), context_(context) {}

void ObjectReader::Read(const std::function<void(duckdb::Deserializer&)>& read) {
  duckdb::BinaryDeserializer deserializer(stream_);
  duckdb::bound_parameter_map_t parameters;
  if (context_ != nullptr) {
    deserializer.Set<duckdb::ClientContext&>(*context_);
    deserializer.Set<duckdb::bound_parameter_map_t&>(parameters);
  }
  deserializer.Begin();
  read(deserializer);
  deserializer.End();
}

}  // namespace fulmar::sql::distributed
