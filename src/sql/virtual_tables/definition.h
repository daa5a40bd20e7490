#pragma once

#include <duckdb/common/types.hpp>
#include <duckdb/common/types/interval.hpp>
#include <duckdb/parser/parsed_expression.hpp>
#include <optional>
#include <string>
#include <vector>

#include "catalog/snapshot.h"

// What CREATE VIRTUAL TABLE says, which docs/virtual-tables.md describes. A "column" is a dimension or a metric, given
// by its position among those of the virtual table.
namespace fulmar::sql::virtual_tables {

// Sets of sources are the bits of one word.
inline constexpr size_t kMostTables = 64;
inline constexpr size_t kMostColumns = 1024;

// Stored by number.
enum class Role : uint8_t { kDimension = 0, kSum = 1, kMinimum = 2, kMaximum = 3, kCount = 4 };

struct VirtualColumn {
  bool IsMetric() const { return role != Role::kDimension; }
  // The aggregate that combines a metric's values.
  const char* Function() const;
  // As in: the dimension "country".
  std::string Describe() const;

  void Serialize(duckdb::Serializer& serializer) const;
  static VirtualColumn Deserialize(duckdb::Deserializer& deserializer);

  std::string name;
  duckdb::LogicalType type;
  Role role = Role::kDimension;
};

// A table that the user fills: a source, which has metrics, or a dimension table, which is joined to one.
struct Member {
  bool Has(size_t column) const { return values[column] != nullptr; }
  // The table's column that a value is, or null for any other expression.
  const catalog::ColumnDefinition* PlainColumn(size_t column, const catalog::TableDefinition& table) const;

  void Serialize(duckdb::Serializer& serializer) const;
  static Member Deserialize(duckdb::Deserializer& deserializer);

  std::string schema;
  std::string name;
  // For each column, an expression over one of the table's rows, or null.
  duckdb::vector<duckdb::unique_ptr<duckdb::ParsedExpression>> values;

  // For a source. Its times are rounded down to the grain, unless that is zero.
  bool is_realtime = false;
  bool is_detail = false;
  duckdb::interval_t grain{};

  // For a dimension table: the dimensions that equal the columns of its primary key, and the names of those.
  duckdb::vector<duckdb::idx_t> key_dimensions;
  duckdb::vector<std::string> key_columns;
};

struct Definition {
  // Throws if a newer release stored it.
  static Definition Of(const catalog::ViewDefinition& view);

  std::optional<size_t> FindColumn(std::string_view column_name) const;
  std::optional<size_t> CountMetric() const;
  // Throws if the table has gone.
  catalog::Snapshot::Table TableOf(const Member& member, const catalog::Snapshot& snapshot) const;

  void Serialize(duckdb::Serializer& serializer) const;
  static Definition Deserialize(duckdb::Deserializer& deserializer);

  // It is that of the view, and not stored here.
  std::string name;
  duckdb::vector<VirtualColumn> columns;
  duckdb::vector<Member> sources;
  // No two have the same dimension, and the key of each comes from the sources or from those before it.
  duckdb::vector<Member> joins;
  std::optional<size_t> time_column;
  duckdb::interval_t period{};
};

// How a source comes by some dimensions.
struct JoinPath {
  JoinPath(const Definition& definition, const Member& source, const std::vector<size_t>& dimensions);

  // The dimension tables that it needs, ascending.
  std::vector<size_t> joins;
  // The first of the dimensions that it has no way to.
  std::optional<size_t> missing;
};

}  // namespace fulmar::sql::virtual_tables
