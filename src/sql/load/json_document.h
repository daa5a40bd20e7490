#pragma once

#include <cstdlib>
#include <memory>
#include <string_view>
#include <yyjson.hpp>

// What the readers of JSON share, on top of DuckDB's copy of yyjson.
namespace fulmar::sql {

// How a record is parsed: as leniently as DuckDB's reader of files does it, and with the text of each number kept.
inline constexpr duckdb_yyjson::yyjson_read_flag kJsonRecordFlags = duckdb_yyjson::YYJSON_READ_NUMBER_AS_RAW |
                                                                    duckdb_yyjson::YYJSON_READ_ALLOW_INF_AND_NAN |
                                                                    duckdb_yyjson::YYJSON_READ_ALLOW_TRAILING_COMMAS;

struct FreeJson {
  void operator()(duckdb_yyjson::yyjson_doc* document) const { duckdb_yyjson::yyjson_doc_free(document); }
  void operator()(char* text) const { std::free(text); }
};

using JsonDocument = std::unique_ptr<duckdb_yyjson::yyjson_doc, FreeJson>;

// Of a string, a key or a number. It points into the document.
inline std::string_view TextOf(duckdb_yyjson::yyjson_val* value) {
  return {duckdb_yyjson::unsafe_yyjson_get_str(value), duckdb_yyjson::unsafe_yyjson_get_len(value)};
}

}  // namespace fulmar::sql
