#pragma once

#include <duckdb/common/types/data_chunk.hpp>
#include <duckdb/common/types/value.hpp>
#include <duckdb/main/client_context.hpp>
#include <vector>

#include "sql/value.h"

// Between DuckDB's values and those that enter and leave a session.
namespace fulmar::sql {

// How clients see a SQL type.
Type ClientType(const duckdb::LogicalType& type);
std::vector<Column> ClientColumns(const duckdb::vector<duckdb::Identifier>& names,
                                  const duckdb::vector<duckdb::LogicalType>& types);

// The SQL type that corresponds to a client's. Since a kNumeric has no fixed scale, its type is only an example.
duckdb::LogicalType SqlType(Type type);

// Converts a chunk to the types of `columns`, which are its own ClientTypes or ones that those can be cast to.
void FillBatch(duckdb::ClientContext& context, duckdb::DataChunk& chunk, const std::vector<Column>& columns,
               Batch& batch);

// Fails as a cast in SQL does, which Value::CastAs does not.
duckdb::Value CastValue(duckdb::ClientContext& context, const duckdb::Value& value, const duckdb::LogicalType& type);

// The SQL value for a client's value of `type`. A string is cast to `sql_type`, except that text stays text and a
// number keeps all its digits. For an array, that applies to each element.
duckdb::Value ToSqlValue(duckdb::ClientContext& context, const Value& value, Type type,
                         const duckdb::LogicalType& sql_type);

}  // namespace fulmar::sql
