#include "sql/types.h"

#include <duckdb/common/vector/array_vector.hpp>
#include <duckdb/common/vector/flat_vector.hpp>
#include <duckdb/common/vector/list_vector.hpp>
#include <duckdb/common/vector/struct_vector.hpp>

#include "base/error.h"
#include "sql/physical_types.h"

namespace fulmar::sql {
namespace {

using duckdb::LogicalTypeId;
using duckdb::PhysicalType;
using format::Column;
using format::Kind;

// The rows of a vector to append: `count` positions, from a list or else consecutive from `first`.
struct Positions {
  size_t operator[](size_t index) const { return list != nullptr ? list[index] : first + index; }

  const size_t* list = nullptr;
  size_t first = 0;
  size_t count = 0;
};

void AppendRows(const duckdb::Vector& source, Positions rows, Column& target);

void AppendNulls(const duckdb::UnifiedVectorFormat& source, Positions rows, Column& target) {
  const size_t old_rows = target.Rows();
  if (!target.nulls.empty()) target.nulls.resize(old_rows + rows.count);
  if (!source.validity.CanHaveNull()) return;
  for (size_t i = 0; i < rows.count; ++i) {
    if (source.validity.RowIsValid(source.sel->get_index(rows[i]))) continue;
    target.nulls.resize(old_rows + rows.count);
    target.nulls[old_rows + i] = 1;
  }
}

template <typename T>
void AppendFixedWidth(const duckdb::UnifiedVectorFormat& source, Positions rows, Column& target) {
  const T* data = duckdb::UnifiedVectorFormat::GetData<T>(source);
  const size_t old_rows = target.Rows();
  target.values.resize(old_rows + rows.count);
  int64_t* values = target.values.data() + old_rows;
  if constexpr (sizeof(T) == kWideBytes) {
    for (size_t i = 0; i < rows.count; ++i) {
      if (!target.IsNull(old_rows + i)) {
        target.bytes.resize(target.bytes.size() + kWideBytes);
        WideToStored(data[source.sel->get_index(rows[i])], target.bytes.data() + target.bytes.size() - kWideBytes);
      }
      values[i] = static_cast<int64_t>(target.bytes.size());
    }
  } else if (rows.list == nullptr && !source.sel->IsSet() && !source.validity.CanHaveNull()) {
    for (size_t i = 0; i < rows.count; ++i) values[i] = ToStored(data[rows.first + i]);
  } else {
    for (size_t i = 0; i < rows.count; ++i) {
      if (!target.IsNull(old_rows + i)) values[i] = ToStored(data[source.sel->get_index(rows[i])]);
    }
  }
}

void AppendStrings(const duckdb::UnifiedVectorFormat& source, Positions rows, Column& target) {
  const auto* data = duckdb::UnifiedVectorFormat::GetData<duckdb::string_t>(source);
  const size_t old_rows = target.Rows();
  target.values.resize(old_rows + rows.count);
  int64_t* ends = target.values.data() + old_rows;
  size_t position = target.bytes.size();
  size_t end = position;
  for (size_t i = 0; i < rows.count; ++i) {
    if (!target.IsNull(old_rows + i)) end += data[source.sel->get_index(rows[i])].GetSize();
    ends[i] = static_cast<int64_t>(end);
  }
  // The slack lets a short string be copied with one fixed-size move.
  constexpr size_t kInlineBytes = duckdb::string_t::INLINE_LENGTH;
  target.bytes.resize(end + kInlineBytes);
  char* bytes = target.bytes.data();
  for (size_t i = 0; i < rows.count; ++i) {
    const size_t length = static_cast<size_t>(ends[i]) - position;
    if (length == 0) continue;
    const char* text = data[source.sel->get_index(rows[i])].GetData();
    if (length <= kInlineBytes) {
      std::memcpy(bytes + position, text, kInlineBytes);
    } else {
      std::memcpy(bytes + position, text, length);
    }
    position += length;
  }
  target.bytes.resize(end);
}

void AppendLists(const duckdb::Vector& vector, const duckdb::UnifiedVectorFormat& source, Positions rows,
                 Column& target) {
  const bool is_array = vector.GetType().InternalType() == PhysicalType::ARRAY;
  const size_t array_size = is_array ? duckdb::ArrayType::GetSize(vector.GetType()) : 0;
  const size_t old_rows = target.Rows();
  const auto entry_at = [&](size_t i) {
    const size_t row = source.sel->get_index(rows[i]);
    if (target.IsNull(old_rows + i)) return duckdb::list_entry_t(0, 0);
    return is_array ? duckdb::list_entry_t(row * array_size, array_size)
                    : duckdb::UnifiedVectorFormat::GetData<duckdb::list_entry_t>(source)[row];
  };
  target.values.resize(old_rows + rows.count);
  const size_t old_elements = target.children[0].Rows();
  Positions elements{.first = entry_at(0).offset};
  bool are_consecutive = true;
  for (size_t i = 0; i < rows.count; ++i) {
    const duckdb::list_entry_t entry = entry_at(i);
    are_consecutive &= entry.offset == elements.first + elements.count || entry.length == 0;
    elements.count += entry.length;
    target.values[old_rows + i] = static_cast<int64_t>(old_elements + elements.count);
  }
  std::vector<size_t> listed;
  if (!are_consecutive) {
    listed.reserve(elements.count);
    for (size_t i = 0; i < rows.count; ++i) {
      const duckdb::list_entry_t entry = entry_at(i);
      for (size_t element = 0; element < entry.length; ++element) listed.push_back(entry.offset + element);
    }
    elements.list = listed.data();
  }
  const auto& child = is_array ? duckdb::ArrayVector::GetChild(vector) : duckdb::ListVector::GetChild(vector);
  AppendRows(child, elements, target.children[0]);
}

void AppendRows(const duckdb::Vector& source, Positions rows, Column& target) {
  if (rows.count == 0) return;
  if (target.kind == Kind::kList || target.kind == Kind::kStruct) source.Flatten();
  duckdb::UnifiedVectorFormat unified;
  source.ToUnifiedFormat(unified);
  AppendNulls(unified, rows, target);
  if (target.kind == Kind::kStruct) {
    target.values.resize(target.Rows() + rows.count);
    const auto& fields = duckdb::StructVector::GetEntries(source);
    for (size_t field = 0; field < fields.size(); ++field) AppendRows(fields[field], rows, target.children[field]);
  } else if (target.kind == Kind::kList) {
    AppendLists(source, unified, rows, target);
  } else if (source.GetType().InternalType() == PhysicalType::VARCHAR) {
    AppendStrings(unified, rows, target);
  } else {
    VisitFixedWidth(source.GetType(), [&]<typename T>(T) { AppendFixedWidth<T>(unified, rows, target); });
  }
}

}  // namespace

Column EmptyColumn(const duckdb::LogicalType& type) {
  if (type.id() == LogicalTypeId::VARIANT || type.id() == LogicalTypeId::GEOMETRY || type.id() == LogicalTypeId::TYPE) {
    throw Error(sqlstate::kUnsupported, "a table can't hold values of type {}", type.ToString());
  }
  switch (type.InternalType()) {
    case PhysicalType::VARCHAR:
      return {.kind = Kind::kBytes};
    case PhysicalType::LIST:
      return {.kind = Kind::kList, .children = {EmptyColumn(duckdb::ListType::GetChildType(type))}};
    case PhysicalType::ARRAY:
      return {.kind = Kind::kList, .children = {EmptyColumn(duckdb::ArrayType::GetChildType(type))}};
    case PhysicalType::STRUCT: {
      Column column{.kind = Kind::kStruct};
      for (const auto& field : duckdb::StructType::GetChildTypes(type)) {
        column.children.push_back(EmptyColumn(field.second));
      }
      return column;
    }
    default:
      return {.kind = VisitFixedWidth(type, []<typename T>(T) {
                if (sizeof(T) == kWideBytes) return Kind::kBytes;
                return std::is_floating_point_v<T> ? Kind::kReal : Kind::kInteger;
              })};
  }
}

void AppendVector(const duckdb::Vector& source, size_t begin, size_t end, Column& target) {
  AppendRows(source, {.first = begin, .count = end - begin}, target);
}

bool HasOrderedKeys(const duckdb::LogicalType& type) {
  switch (type.id()) {
    case LogicalTypeId::VARCHAR:
      return duckdb::StringType::GetCollation(type).empty();
    case LogicalTypeId::BLOB:
    case LogicalTypeId::BOOLEAN:
    case LogicalTypeId::UUID:
    case LogicalTypeId::DATE:
    case LogicalTypeId::TIME:
    case LogicalTypeId::TIME_NS:
    case LogicalTypeId::TIMESTAMP:
    case LogicalTypeId::TIMESTAMP_SEC:
    case LogicalTypeId::TIMESTAMP_MS:
    case LogicalTypeId::TIMESTAMP_NS:
    case LogicalTypeId::TIMESTAMP_TZ:
    case LogicalTypeId::TIMESTAMP_TZ_NS:
    case LogicalTypeId::ENUM:
      return true;
    default:
      return type.IsNumeric();
  }
}

format::Key ToKey(const duckdb::Value& value) {
  if (value.type().InternalType() == PhysicalType::VARCHAR) return duckdb::StringValue::Get(value);
  Column column = EmptyColumn(value.type());
  AppendVector(duckdb::Vector(value, duckdb::count_t(1)), 0, 1, column);
  return column.KeyAt(0);
}

duckdb::Value FromKey(const format::Key& key, const duckdb::LogicalType& type) {
  duckdb::Vector vector(type, 1);
  duckdb::FlatVector::SetSize(vector, 1);
  if (type.InternalType() == PhysicalType::VARCHAR) {
    const auto& bytes = std::get<std::string>(key);
    *duckdb::FlatVector::GetDataMutable<duckdb::string_t>(vector) = {bytes.data(), static_cast<uint32_t>(bytes.size())};
    return vector.GetValue(0);
  }
  VisitFixedWidth(type, [&]<typename T>(T) {
    T& slot = *duckdb::FlatVector::GetDataMutable<T>(vector);
    if constexpr (sizeof(T) == kWideBytes) {
      slot = WideFromStored<T>(std::get<std::string>(key));
    } else if constexpr (std::is_floating_point_v<T>) {
      slot = static_cast<T>(format::RealFromKey(std::get<int64_t>(key)));
    } else {
      slot = FromStored<T>(std::get<int64_t>(key));
    }
  });
  return vector.GetValue(0);
}

}  // namespace fulmar::sql
