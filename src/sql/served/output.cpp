#include "sql/served/output.h"

#include <duckdb/common/types/decimal.hpp>
#include <duckdb/common/types/hugeint.hpp>
#include <duckdb/common/types/uuid.hpp>

#include "sql/physical_types.h"
#include "sql/served/columns.h"
#include "sql/session/values.h"

namespace fulmar::sql::served {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using Stored = format::Column;

void Assign(std::string_view text, Value& out) {
  if (auto* old = std::get_if<std::string>(&out)) {
    old->assign(text);
  } else {
    out.emplace<std::string>(text);
  }
}

void WriteBoolean(const Stored& source, size_t row, const LogicalType& /*type*/, Value& out) {
  out = source.values[row] != 0;
}

void WriteInteger(const Stored& source, size_t row, const LogicalType& /*type*/, Value& out) {
  out = source.values[row];
}

void WriteReal(const Stored& source, size_t row, const LogicalType& /*type*/, Value& out) {
  out = std::bit_cast<double>(source.values[row]);
}

void WriteBytes(const Stored& source, size_t row, const LogicalType& /*type*/, Value& out) {
  Assign(source.Bytes(row), out);
}

void WriteDate(const Stored& source, size_t row, const LogicalType& /*type*/, Value& out) {
  const int64_t days = source.values[row];
  out = days == duckdb::date_t::infinity().days    ? kInfinity
        : days == duckdb::date_t::ninfinity().days ? -kInfinity
                                                   : days;
}

void WriteUtc(const Stored& source, size_t row, const LogicalType& /*type*/, Value& out) {
  out = Zoned{source.values[row]};
}

void WriteUnsigned(const Stored& source, size_t row, const LogicalType& /*type*/, Value& out) {
  const fmt::format_int digits(FromStored<uint64_t>(source.values[row]));
  Assign({digits.data(), digits.size()}, out);
}

void WriteWide(const Stored& source, size_t row, const LogicalType& /*type*/, Value& out) {
  const format::Int128 value = IntegerAt(source, row);
  if (value != static_cast<int64_t>(value)) return Assign(fmt::to_string(value), out);
  const fmt::format_int digits(static_cast<int64_t>(value));
  Assign({digits.data(), digits.size()}, out);
}

void WriteDecimal(const Stored& source, size_t row, const LogicalType& type, Value& out) {
  const auto value = std::bit_cast<duckdb::hugeint_t>(IntegerAt(source, row));
  out = duckdb::Decimal::ToString(value, duckdb::DecimalType::GetWidth(type), duckdb::DecimalType::GetScale(type));
}

void WriteUuid(const Stored& source, size_t row, const LogicalType& /*type*/, Value& out) {
  std::array<char, duckdb::UUID::STRING_SIZE> text{};
  duckdb::UUID::ToString(std::bit_cast<duckdb::hugeint_t>(IntegerAt(source, row)), text.data());
  Assign({text.data(), text.size()}, out);
}

auto WriterFor(const LogicalType& type, bool is_utc) -> decltype(&WriteInteger) {
  switch (type.id()) {
    case LogicalTypeId::BOOLEAN:
      return WriteBoolean;
    case LogicalTypeId::TIME:
    case LogicalTypeId::TIMESTAMP:
      return WriteInteger;
    case LogicalTypeId::FLOAT:
    case LogicalTypeId::DOUBLE:
      return WriteReal;
    case LogicalTypeId::VARCHAR:
    case LogicalTypeId::BLOB:
      return WriteBytes;
    case LogicalTypeId::DATE:
      return WriteDate;
    case LogicalTypeId::TIMESTAMP_TZ:
      return is_utc ? WriteUtc : nullptr;
    case LogicalTypeId::UBIGINT:
      return WriteUnsigned;
    case LogicalTypeId::HUGEINT:
      return WriteWide;
    case LogicalTypeId::DECIMAL:
      return WriteDecimal;
    case LogicalTypeId::UUID:
      return WriteUuid;
    default:
      return IsPlainInteger(type) ? WriteInteger : nullptr;
  }
}

}  // namespace

Output::Output(Register source, LogicalType type, bool is_utc)
    : source_(source), type_(std::move(type)), writer_(WriterFor(type_, is_utc)) {}

void Output::Write(Run& run, size_t column, Batch& batch) const {
  if (writer_ == nullptr) return WriteThroughDuckDb(run, column, batch);
  const Stored& source = run[source_];
  for (size_t row = 0; row < run.Rows(); ++row) {
    Value& out = batch.values[row * batch.width + column];
    if (source.IsNull(row)) {
      out = std::monostate();
    } else {
      writer_(source, row, type_, out);
    }
  }
}

void Output::WriteThroughDuckDb(Run& run, size_t column, Batch& batch) const {
  const std::vector<Column> columns{{.type = ClientType(type_)}};
  Batch part;
  for (size_t begin = 0; begin < run.Rows(); begin += format::kBlockRows) {
    const format::RowRange rows{begin, std::min(begin + format::kBlockRows, run.Rows())};
    duckdb::DataChunk chunk;
    chunk.data.push_back(ToVector(run[source_], rows, type_));
    chunk.SetCardinalityUnsafe(rows.Size());
    FillBatch(run.Context(), chunk, columns, part);
    for (size_t i = 0; i < rows.Size(); ++i)
      batch.values[(begin + i) * batch.width + column] = std::move(part.values[i]);
  }
}

}  // namespace fulmar::sql::served
