#pragma once

#include <duckdb/common/types/value.hpp>
#include <duckdb/main/client_context.hpp>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "catalog/transaction.h"

namespace fulmar::sql {

// The columns and rows of one table in `system`.
struct SystemTable {
  using AddRow = std::function<void(const std::vector<duckdb::Value>&)>;

  const char* name;
  duckdb::child_list_t<duckdb::LogicalType> columns;
  void (*list_rows)(duckdb::ClientContext& context, const catalog::Transaction& transaction,
                    const AddRow& add_row) = nullptr;
  // Instead of that, for rows that are each about one table. Its function then also takes a schema and a table's name.
  void (*list_table)(const catalog::TableSnapshot& table, const AddRow& add_row) = nullptr;
  // Whether it leaves out by itself what the user may not see. Otherwise, a row with a schema's and a table's name is
  // for those who may read that table, and any other for administrators.
  bool heeds_rights = false;
};

std::span<const SystemTable> SystemTables();

inline duckdb::Value Number(uint64_t number) { return duckdb::Value::BIGINT(static_cast<int64_t>(number)); }

// From microseconds since 1970. NULL for nothing.
inline duckdb::Value Instant(std::optional<int64_t> microseconds) {
  return microseconds ? duckdb::Value::TIMESTAMPTZ(duckdb::timestamp_tz_t(*microseconds)) : duckdb::Value();
}

inline duckdb::Value TextList(const std::vector<std::string>& texts) {
  return duckdb::Value::LIST(duckdb::LogicalType::VARCHAR, duckdb::vector<duckdb::Value>(texts.begin(), texts.end()));
}

// A file's name, and a message that quotes one, may be any bytes.
inline duckdb::Value AnyText(const std::string& text) {
  return {duckdb::Value::StringIsValid(text) ? text : duckdb::Value::BLOB_RAW(text).ToString()};
}

inline duckdb::Value TextOrNull(std::string_view text) {
  return text.empty() ? duckdb::Value() : AnyText(std::string(text));
}

}  // namespace fulmar::sql
