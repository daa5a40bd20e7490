#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/postgres/copy_out.h"
#include "sql/value.h"

// How values look in JSON and CSV, from the commands and over HTTP alike. A text value is NULL, a string in
// PostgreSQL's text form, or a List of those.
namespace fulmar::server {

void ReplaceWithText(sql::Batch& batch, const std::vector<sql::Column>& columns);

bool IsNumber(sql::TypeId id);

// Bytes that are not UTF-8 become U+FFFD.
std::string JsonString(std::string_view text);
std::string ToJson(const sql::Value& text_value, sql::TypeId id);

// For a value that is not NULL.
std::string ToPlainText(const sql::Value& text_value, sql::Type type);

// As COPY writes CSV with a header: NULL is nothing, and an empty string is "".
class CsvEncoder {
 public:
  explicit CsvEncoder(const std::vector<sql::Column>& columns);

  std::string Header() const { return copy_.Header(); }
  std::string Rows(const sql::Batch& text_values);

 private:
  std::vector<sql::Column> columns_;
  postgres::CopyEncoder copy_;
};

}  // namespace fulmar::server
