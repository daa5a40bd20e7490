#include "sql/distributed/serialization.h"

namespace fulmar::sql::distributed {
namespace {

enum ChunkField : duckdb::field_id_t { kRows = 100, kColumns };

}  // namespace

void ObjectWriter::Write(const std::function<void(duckdb::Serializer&)>& write) {
  duckdb::SerializationOptions options;
  options.storage_compatibility = duckdb::StorageCompatibility::Latest();
  duckdb::BinarySerializer serializer(stream_, options);
  serializer.Begin();
  write(serializer);
  serializer.End();
}

void ObjectWriter::Write(duckdb::DataChunk& chunk) {
  Write([&](duckdb::Serializer& out) {
    out.WriteProperty<uint64_t>(kRows, "rows", chunk.size());
    out.WriteList(kColumns, "columns", chunk.ColumnCount(), [&](duckdb::Serializer::List& list, duckdb::idx_t column) {
      list.WriteObject([&](duckdb::Serializer& object) { chunk.data[column].Serialize(object, false); });
    });
  });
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

void ObjectReader::Read(duckdb::DataChunk& chunk) {
  Read([&](duckdb::Deserializer& in) {
    const auto rows = in.ReadProperty<uint64_t>(kRows, "rows");
    in.ReadList(kColumns, "columns", [&](duckdb::Deserializer::List& list, duckdb::idx_t column) {
      list.ReadObject([&](duckdb::Deserializer& object) { chunk.data[column].Deserialize(object, rows); });
    });
    chunk.SetChildCardinality(rows);
  });
}

}  // namespace fulmar::sql::distributed
