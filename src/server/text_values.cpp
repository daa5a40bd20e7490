#include "server/text_values.h"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <utility>

#include "server/postgres/text_format.h"

namespace fulmar::server {
namespace {

using sql::TypeId;

void ReplaceWithText(sql::Value& value, TypeId id) {
  if (auto* elements = std::get_if<sql::List>(&value)) {
    for (sql::Value& element : *elements) ReplaceWithText(element, id);
  } else if (!value.IsNull() && id != TypeId::kText) {
    std::string text;
    postgres::AppendText(value, {.id = id}, text);
    value = std::move(text);
  }
}

std::vector<sql::Column> AsText(std::vector<sql::Column> columns) {
  for (sql::Column& column : columns) column.type = {.id = TypeId::kText};
  return columns;
}

}  // namespace

void ReplaceWithText(sql::Batch& batch, const std::vector<sql::Column>& columns) {
  for (size_t i = 0; i < batch.values.size(); ++i) ReplaceWithText(batch.values[i], columns[i % batch.width].type.id);
}

bool IsNumber(TypeId id) {
  return id == TypeId::kInt16 || id == TypeId::kInt32 || id == TypeId::kInt64 || id == TypeId::kFloat ||
         id == TypeId::kDouble || id == TypeId::kNumeric;
}

std::string JsonString(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string ToJson(const sql::Value& text_value, TypeId id) {
  if (text_value.IsNull()) return "null";
  if (const auto* elements = std::get_if<sql::List>(&text_value)) {
    std::string json = "[";
    for (const sql::Value& element : *elements) json += (json.size() > 1 ? "," : "") + ToJson(element, id);
    return json + "]";
  }
  const auto& text = text_value.As<std::string>();
  if (id == TypeId::kBoolean) return text == "t" ? "true" : "false";
  // JSON has no NaN or Infinity, so they become strings, as does a nested value that holds one.
  if (IsNumber(id) && std::isdigit(static_cast<unsigned char>(text.back())) != 0) {
    // Nor has it .5, which is how a decimal with no digits before its point is written.
    const size_t sign = text.starts_with('-') ? 1 : 0;
    return text[sign] == '.' ? std::string(text).insert(sign, "0") : text;
  }
  return id == TypeId::kJson && nlohmann::json::accept(text) ? text : JsonString(text);
}

std::string ToPlainText(const sql::Value& text_value, sql::Type type) {
  return type.is_array || type.id == TypeId::kBoolean ? ToJson(text_value, type.id) : text_value.As<std::string>();
}

CsvEncoder::CsvEncoder(const std::vector<sql::Column>& columns)
    : columns_(columns),
      copy_({.format = sql::ClientCopy::Format::kCsv, .header = true, .delimiter = ',', .null = ""}, AsText(columns)) {}

std::string CsvEncoder::Rows(const sql::Batch& text_values) {
  std::string text;
  sql::List fields(text_values.width);
  for (size_t row = 0; row < text_values.RowCount(); ++row) {
    std::ranges::transform(text_values.Row(row), columns_, fields.begin(), [](const auto& value, const auto& column) {
      return value.IsNull() ? sql::Value() : sql::Value(ToPlainText(value, column.type));
    });
    copy_.AppendRow(fields, text);
  }
  return text;
}

}  // namespace fulmar::server
