#include "sql/virtual_tables/definition.h"

#include <algorithm>
#include <duckdb/parser/expression/columnref_expression.hpp>

#include "base/error.h"
#include "sql/catalog/serialization.h"
#include "sql/load/spelling.h"

namespace fulmar::sql::virtual_tables {
namespace {

constexpr uint32_t kVersion = 1;

// Adds the joins that bring a dimension, and returns whether there are such.
bool Reach(const Definition& definition, const Member& source, size_t dimension, std::vector<size_t>& joins) {
  if (source.Has(dimension)) return true;
  const auto join = std::ranges::find_if(definition.joins, [&](const Member& each) { return each.Has(dimension); });
  if (join == definition.joins.end()) return false;
  const size_t number = join - definition.joins.begin();
  if (std::ranges::count(joins, number) > 0) return true;
  joins.push_back(number);
  return std::ranges::all_of(join->key_dimensions, [&](size_t key) { return Reach(definition, source, key, joins); });
}

}  // namespace

const char* VirtualColumn::Function() const {
  if (role == Role::kMinimum) return "min";
  return role == Role::kMaximum ? "max" : "sum";
}

std::string VirtualColumn::Describe() const {
  return fmt::format("the {} \"{}\"", IsMetric() ? "metric" : "dimension", name);
}

void VirtualColumn::Serialize(duckdb::Serializer& serializer) const {
  serializer.WriteProperty(100, "name", name);
  serializer.WriteProperty(101, "type", type);
  serializer.WriteProperty(102, "role", static_cast<uint8_t>(role));
}

VirtualColumn VirtualColumn::Deserialize(duckdb::Deserializer& deserializer) {
  return {deserializer.ReadProperty<std::string>(100, "name"),
          deserializer.ReadProperty<duckdb::LogicalType>(101, "type"),
          static_cast<Role>(deserializer.ReadProperty<uint8_t>(102, "role"))};
}

const catalog::ColumnDefinition* Member::PlainColumn(size_t column, const catalog::TableDefinition& table) const {
  if (!Has(column) || values[column]->GetExpressionClass() != duckdb::ExpressionClass::COLUMN_REF) return nullptr;
  const auto& reference = values[column]->Cast<duckdb::ColumnRefExpression>();
  const auto found =
      std::ranges::find_if(table.columns, [&](const auto& each) { return reference.GetColumnName() == each.name; });
  return reference.IsQualified() || found == table.columns.end() ? nullptr : &*found;
}

void Member::Serialize(duckdb::Serializer& serializer) const {
  serializer.WriteProperty(100, "schema", schema);
  serializer.WriteProperty(101, "name", name);
  serializer.WriteProperty(102, "values", values);
  serializer.WriteProperty(103, "is_realtime", is_realtime);
  serializer.WriteProperty(104, "is_detail", is_detail);
  serializer.WriteProperty(105, "grain", grain);
  serializer.WriteProperty(106, "key_dimensions", key_dimensions);
  serializer.WriteProperty(107, "key_columns", key_columns);
}

Member Member::Deserialize(duckdb::Deserializer& deserializer) {
  Member member;
  deserializer.ReadProperty(100, "schema", member.schema);
  deserializer.ReadProperty(101, "name", member.name);
  deserializer.ReadProperty(102, "values", member.values);
  deserializer.ReadProperty(103, "is_realtime", member.is_realtime);
  deserializer.ReadProperty(104, "is_detail", member.is_detail);
  deserializer.ReadProperty(105, "grain", member.grain);
  deserializer.ReadProperty(106, "key_dimensions", member.key_dimensions);
  deserializer.ReadProperty(107, "key_columns", member.key_columns);
  return member;
}

Definition Definition::Of(const catalog::ViewDefinition& view) {
  Definition definition = sql::Deserialize<Definition>(view.virtual_table);
  definition.name = view.name;
  return definition;
}

std::optional<size_t> Definition::FindColumn(std::string_view column_name) const {
  const auto found =
      std::ranges::find_if(columns, [&](const auto& column) { return EqualsIgnoringCase(column.name, column_name); });
  return found == columns.end() ? std::nullopt : std::optional<size_t>(found - columns.begin());
}

std::optional<size_t> Definition::CountMetric() const {
  const auto found = std::ranges::find(columns, Role::kCount, &VirtualColumn::role);
  return found == columns.end() ? std::nullopt : std::optional<size_t>(found - columns.begin());
}

catalog::Snapshot::Table Definition::TableOf(const Member& member, const catalog::Snapshot& snapshot) const {
  if (catalog::Snapshot::Table table = snapshot.FindTable(member.schema, member.name)) return table;
  throw Error(sqlstate::kUndefinedTable, R"(virtual table "{}" reads table "{}", which does not exist)", name,
              member.name);
}

void Definition::Serialize(duckdb::Serializer& serializer) const {
  serializer.WriteProperty(100, "version", kVersion);
  serializer.WriteProperty(101, "columns", columns);
  serializer.WriteProperty(102, "sources", sources);
  serializer.WriteProperty(103, "joins", joins);
  serializer.WriteProperty<uint64_t>(104, "time_column", time_column.value_or(kMostColumns));
  serializer.WriteProperty(105, "period", period);
}

Definition Definition::Deserialize(duckdb::Deserializer& deserializer) {
  if (const auto version = deserializer.ReadProperty<uint32_t>(100, "version"); version > kVersion) {
    throw Error(sqlstate::kUnsupported, "the virtual table has version {}, which needs a newer Fulmar", version);
  }
  Definition definition;
  deserializer.ReadProperty(101, "columns", definition.columns);
  deserializer.ReadProperty(102, "sources", definition.sources);
  deserializer.ReadProperty(103, "joins", definition.joins);
  const auto time = deserializer.ReadProperty<uint64_t>(104, "time_column");
  if (time < definition.columns.size()) definition.time_column = time;
  deserializer.ReadProperty(105, "period", definition.period);
  return definition;
}

JoinPath::JoinPath(const Definition& definition, const Member& source, const std::vector<size_t>& dimensions) {
  const auto lacked =
      std::ranges::find_if(dimensions, [&](size_t dimension) { return !Reach(definition, source, dimension, joins); });
  if (lacked != dimensions.end()) missing = *lacked;
  std::ranges::sort(joins);
}

}  // namespace fulmar::sql::virtual_tables
