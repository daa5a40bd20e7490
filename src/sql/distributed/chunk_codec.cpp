#include "sql/distributed/chunk_codec.h"

#include <duckdb/common/vector/flat_vector.hpp>
#include <duckdb/common/vector/string_vector.hpp>

#include "cluster/narrow_values.h"
#include "sql/distributed/serialization.h"

namespace fulmar::sql::distributed {
namespace {

using duckdb::FlatVector;
using duckdb::PhysicalType;
using duckdb::string_t;

struct MessageOwner final : duckdb::AuxiliaryDataHolder {
  explicit MessageOwner(std::shared_ptr<const void> message) : owner(std::move(message)) {}

  std::shared_ptr<const void> owner;
};

bool IsNested(PhysicalType type) { return type != PhysicalType::VARCHAR && !duckdb::TypeIsConstantSize(type); }

size_t ValueBytes(PhysicalType type) {
  return type == PhysicalType::VARCHAR ? sizeof(uint32_t) : duckdb::GetTypeIdSize(type);
}

size_t ValidityBytes(size_t rows) { return duckdb::ValidityMask::EntryCount(rows) * sizeof(duckdb::validity_t); }

char* Extend(std::string& text, size_t bytes) {
  text.resize(text.size() + bytes);
  return text.data() + text.size() - bytes;
}

template <size_t kBytes>
void Gather(const duckdb::data_t* values, std::span<const duckdb::sel_t> places, char* out) {
  for (size_t i = 0; i < places.size(); ++i) std::memcpy(out + i * kBytes, values + places[i] * kBytes, kBytes);
}

void GatherStrings(const duckdb::UnifiedVectorFormat& format, std::span<const duckdb::sel_t> places, char* lengths,
                   std::string& bytes) {
  const auto* strings = duckdb::UnifiedVectorFormat::GetData<string_t>(format);
  for (size_t i = 0; i < places.size(); ++i) {
    if (!format.validity.RowIsValid(places[i])) continue;
    const string_t& text = strings[places[i]];
    duckdb::Store(static_cast<uint32_t>(text.GetSize()), duckdb::data_ptr_cast(lengths + i * sizeof(uint32_t)));
    bytes.append(text.GetData(), text.GetSize());
  }
}

void Require(bool is_right) {
  if (!is_right) throw Error(sqlstate::kCorruptData, "another server has sent rows that are malformed");
}

}  // namespace

void ChunkWriter::AddValues(const duckdb::Vector& source, const duckdb::SelectionVector& rows, size_t count,
                            Column& column) const {
  duckdb::UnifiedVectorFormat format;
  source.ToUnifiedFormat(format);
  std::array<duckdb::sel_t, STANDARD_VECTOR_SIZE> storage;
  const auto places = std::span(storage).first(count);
  for (size_t i = 0; i < count; ++i) places[i] = format.sel->get_index(rows.get_index(i));
  for (size_t i = 0; format.validity.GetData() != nullptr && i < count; ++i) {
    if (!format.validity.RowIsValid(places[i])) column.valid.SetInvalid(rows_ + i);
  }
  const PhysicalType type = source.GetType().InternalType();
  column.value_bytes = ValueBytes(type);
  char* const out = Extend(column.values, count * column.value_bytes);
  if (type == PhysicalType::VARCHAR) return GatherStrings(format, places, out, column.bytes);
  constexpr std::array kBySize = {Gather<1>, Gather<2>, Gather<4>, Gather<8>, Gather<16>};
  kBySize[std::countr_zero(column.value_bytes)](format.data, places, out);
}

void ChunkWriter::Add(const duckdb::DataChunk& source, const duckdb::SelectionVector& rows, size_t count) {
  columns_.resize(source.ColumnCount());
  for (size_t position = 0; position < columns_.size(); ++position) {
    const duckdb::Vector& vector = source.data[position];
    Column& column = columns_[position];
    if (IsNested(vector.GetType().InternalType())) {
      (column.nested ? *column.nested : column.nested.emplace(vector.GetType())).Append(vector, rows, count);
    } else {
      AddValues(vector, rows, count, column);
    }
  }
  rows_ += count;
}

void ChunkWriter::MoveTo(std::string& out) {
  PutNumber(rows_, out);
  for (Column& column : columns_) {
    if (column.nested) {
      ObjectWriter writer;
      writer.Write([&](duckdb::Serializer& object) { column.nested->Serialize(object, false); });
      column.bytes = writer.Bytes();
    }
    const auto* bits = reinterpret_cast<const char*>(column.valid.GetData());
    PutBytes({bits, bits != nullptr ? ValidityBytes(rows_) : 0}, out);
    PutBytes(column.bytes, out);
    cluster::PutNarrowed(column.values, column.value_bytes, out);
    column.valid.Reset();
    column.values.clear();
    column.bytes.clear();
    column.nested.reset();
  }
  rows_ = 0;
}

void ChunkReader::ReadStrings(size_t rows, std::string_view bytes, duckdb::Vector& target) {
  std::array<uint32_t, STANDARD_VECTOR_SIZE> lengths;
  cluster::TakeNarrowed(rest_, sizeof(uint32_t), {reinterpret_cast<char*>(lengths.data()), rows * sizeof(uint32_t)});
  auto* out = FlatVector::GetDataMutable<string_t>(target);
  ByteReader rest(bytes);
  for (const uint32_t length : std::span(lengths).first(rows)) {
    const std::string_view text = rest.Take(length);
    *out++ = string_t(text.data(), static_cast<uint32_t>(text.size()));
  }
  duckdb::StringVector::AddAuxiliaryData(target, duckdb::make_uniq<MessageOwner>(message_.owner));
}

void ChunkReader::Read(duckdb::DataChunk& chunk) {
  const size_t rows = rest_.Number();
  Require(rows <= STANDARD_VECTOR_SIZE);
  for (duckdb::Vector& target : chunk.data) {
    const std::string_view bits = rest_.Bytes();
    const std::string_view bytes = rest_.Bytes();
    const PhysicalType type = target.GetType().InternalType();
    if (IsNested(type)) {
      ObjectReader(bytes).Read([&](duckdb::Deserializer& object) { target.Deserialize(object, rows); });
      continue;
    }
    Require(bits.empty() || bits.size() == ValidityBytes(rows));
    if (type == PhysicalType::VARCHAR) {
      ReadStrings(rows, bytes, target);
    } else {
      char* const values = duckdb::char_ptr_cast(FlatVector::GetDataMutable(target));
      cluster::TakeNarrowed(rest_, ValueBytes(type), {values, rows * ValueBytes(type)});
    }
    if (bits.empty()) continue;
    duckdb::ValidityMask& valid = FlatVector::ValidityMutable(target);
    valid.Initialize();
    bits.copy(reinterpret_cast<char*>(valid.GetData()), bits.size());
  }
  chunk.SetChildCardinality(rows);
}

}  // namespace fulmar::sql::distributed
