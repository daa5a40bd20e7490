#include "sql/served/columns.h"

#include <duckdb/common/vector/flat_vector.hpp>

#include "sql/physical_types.h"
#include "sql/served/run.h"
#include "sql/types.h"

namespace fulmar::sql::served {

using duckdb::FlatVector;
using format::Int128;

format::Kind KindOf(const duckdb::LogicalType& type) {
  if (type.IsNested()) Decline("it has a nested value");
  return EmptyColumn(type).kind;
}

bool IsPlainInteger(const duckdb::LogicalType& type) {
  using enum duckdb::LogicalTypeId;
  return type.IsIntegral() && type.id() != UBIGINT && type.id() != HUGEINT && type.id() != UHUGEINT;
}

void AppendInteger(format::Column& column, Int128 value) {
  if (column.kind != format::Kind::kBytes) return AppendNumber(column, static_cast<int64_t>(value));
  std::array<char, kWideBytes> stored{};
  WideToStored(std::bit_cast<duckdb::hugeint_t>(value), stored.data());
  AppendBytes(column, {stored.data(), stored.size()});
}

Int128 IntegerAt(const format::Column& column, size_t row) {
  if (column.kind != format::Kind::kBytes) return column.values[row];
  return std::bit_cast<Int128>(WideFromStored<duckdb::hugeint_t>(column.Bytes(row)));
}

void AppendNull(format::Column& column) {
  column.nulls.resize(column.Rows());
  column.nulls.push_back(1);
  column.values.push_back(std::ssize(column.bytes));
}

void AppendValue(format::Column& column, const duckdb::Value& value) {
  AppendVector(duckdb::Vector(value, duckdb::count_t(1)), 0, 1, column);
}

duckdb::Vector ToVector(const format::Column& column, format::RowRange rows, const duckdb::LogicalType& type) {
  duckdb::Vector vector(type, rows.Size());
  FlatVector::SetSize(vector, rows.Size());
  if (type.InternalType() == duckdb::PhysicalType::VARCHAR) {
    auto* out = FlatVector::GetDataMutable<duckdb::string_t>(vector);
    for (size_t row = rows.begin; row < rows.end; ++row) {
      const std::string_view bytes = column.Bytes(row);
      *out++ = {bytes.data(), static_cast<uint32_t>(bytes.size())};
    }
  } else {
    VisitFixedWidth(type, [&]<typename T>(T) {
      T* out = FlatVector::GetDataMutable<T>(vector);
      for (size_t row = rows.begin; row < rows.end; ++row) {
        if constexpr (sizeof(T) == kWideBytes) {
          *out++ = WideFromStored<T>(column.Bytes(row));
        } else {
          *out++ = FromStored<T>(column.values[row]);
        }
      }
    });
  }
  for (size_t row = rows.begin; row < rows.end; ++row) {
    if (column.IsNull(row)) FlatVector::SetNull(vector, row - rows.begin, true);
  }
  return vector;
}

}  // namespace fulmar::sql::served
