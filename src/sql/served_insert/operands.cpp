#include "sql/served_insert/operands.h"

#include <duckdb/parser/literal.hpp>
#include <utility>

#include "sql/session/parsed_statement.h"
#include "sql/session/values.h"

namespace fulmar::sql {

Type Operands::TypeAt(size_t index) const {
  if (index == NowIndex()) return {.id = TypeId::kTimestampTz};
  return request_.prepared != nullptr ? request_.prepared->parameters[index]
                                      : Type{request_.text->Literals()[index].type};
}

duckdb::Value Operands::SqlValueAt(size_t index) const {
  const Value& value = At(index);
  if (index == NowIndex()) return duckdb::Value::TIMESTAMPTZ(duckdb::timestamp_tz_t(value.As<Zoned>().microseconds));
  if (const ParsedStatement* statement = request_.prepared) {
    return ToSqlValue(context_, value, statement->parameters[index], statement->parameter_sql_types[index]);
  }
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    return std::in_range<int32_t>(*integer) ? duckdb::Value::INTEGER(static_cast<int32_t>(*integer))
                                            : duckdb::Value::BIGINT(*integer);
  }
  const auto& text = value.As<std::string>();
  return TypeAt(index).id == TypeId::kNumeric ? duckdb::Literal::Number(text).ToValue() : duckdb::Value(text);
}

}  // namespace fulmar::sql
