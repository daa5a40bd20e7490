#include "sql/load/json_values.h"

#include <algorithm>
#include <memory>
#include <new>
#include <yyjson.hpp>

#include "base/error.h"
#include "sql/limits/json_depth.h"
#include "sql/load/json_document.h"

namespace fulmar::sql {
namespace {

using namespace duckdb_yyjson;  // NOLINT(google-build-using-namespace): a C library, whose names have their own prefix
using Kind = JsonItem::Kind;

constexpr size_t kBatchRecords = 100'000;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

size_t LineAt(std::string_view text, size_t position) { return std::ranges::count(text.substr(0, position), '\n') + 1; }

[[noreturn]] void ThrowAt(std::string_view text, size_t position, std::string_view reason,
                          SqlState state = sqlstate::kBadText) {
  const size_t line_start = text.substr(0, position).rfind('\n') + 1;
  throw Error(state, "line {}, byte {}: {}", LineAt(text, position), position - line_start + 1, reason);
}

void CheckDepth(const yyjson_doc& document, std::string_view text, size_t position) {
  if (!IsDeeperThan(document, kMaxJsonDepth)) return;
  ThrowAt(text, position, fmt::format("it is nested more than {} deep", kMaxJsonDepth), sqlstate::kLimitExceeded);
}

JsonDocument Parse(std::string_view json) {
  yyjson_read_err error;
  // The text is written to only with YYJSON_READ_INSITU.
  JsonDocument document(
      yyjson_read_opts(const_cast<char*>(json.data()), json.size(), YYJSON_READ_NUMBER_AS_RAW, nullptr, &error));
  if (document == nullptr) ThrowAt(json, error.pos, fmt::format("it is not valid JSON: {}", error.msg));
  CheckDepth(*document, json, 0);
  return document;
}

JsonItem MakeItem(std::string key, yyjson_val* value) {
  if (yyjson_is_str(value)) return {std::move(key), Kind::kString, std::string(TextOf(value))};
  if (yyjson_is_raw(value)) return {std::move(key), Kind::kNumber, std::string(TextOf(value))};
  if (yyjson_is_null(value)) return {std::move(key), Kind::kNull, "null"};
  if (yyjson_is_bool(value)) return {std::move(key), Kind::kBoolean, yyjson_is_true(value) ? "true" : "false"};
  const std::unique_ptr<char, FreeJson> json(yyjson_val_write(value, YYJSON_WRITE_NOFLAG, nullptr));
  if (json == nullptr) throw std::bad_alloc();
  return {std::move(key), yyjson_is_arr(value) ? Kind::kArray : Kind::kObject, json.get()};
}

}  // namespace

std::vector<JsonItem> MembersOfJsonObject(std::string_view json) {
  const JsonDocument document = Parse(json);
  if (!yyjson_is_obj(document->root)) ThrowAt(json, 0, "it is not a JSON object");
  std::vector<JsonItem> members;
  yyjson_obj_iter keys = yyjson_obj_iter_with(document->root);
  while (yyjson_val* key = yyjson_obj_iter_next(&keys)) {
    members.push_back(MakeItem(std::string(TextOf(key)), yyjson_obj_iter_get_val(key)));
  }
  return members;
}

std::vector<JsonItem> ElementsOfJsonArray(std::string_view json) {
  const JsonDocument document = Parse(json);
  if (!yyjson_is_arr(document->root)) ThrowAt(json, 0, "it is not a JSON array");
  std::vector<JsonItem> elements;
  yyjson_arr_iter values = yyjson_arr_iter_with(document->root);
  while (yyjson_val* value = yyjson_arr_iter_next(&values)) elements.push_back(MakeItem("", value));
  return elements;
}

JsonRecordReader::JsonRecordReader(std::string_view text) : text_(text) {
  if (text_.starts_with(kByteOrderMark)) text_.remove_prefix(kByteOrderMark.size());
  SkipBlanks();
  is_array_ = Take('[');
  if (is_array_) PassEndOfArray();
}

std::vector<std::string_view> JsonRecordReader::Next() {
  // The parser works in a copy. Left to make its own, it would copy all that follows each record.
  constexpr auto kFlags = kJsonRecordFlags | YYJSON_READ_INSITU | YYJSON_READ_STOP_WHEN_DONE;
  const size_t start = position_;
  const size_t end = std::min(start + kMaxJsonRecordBytes, text_.size());
  std::string window(end - start + YYJSON_PADDING_SIZE, '\0');
  text_.copy(window.data(), end - start, start);

  std::vector<std::string_view> records;
  while (position_ < end && records.size() < kBatchRecords) {
    if (text_[position_] != '{') ThrowAt(text_, position_, "a record must be a JSON object with a key for each column");
    yyjson_read_err error;
    const JsonDocument document(yyjson_read_opts(&window[position_ - start], end - position_, kFlags, nullptr, &error));
    if (document == nullptr) {
      const bool is_cut = end < text_.size();
      if (is_cut && !records.empty()) break;
      if (is_cut && error.code == YYJSON_READ_ERROR_UNEXPECTED_END) {
        ThrowAt(text_, position_, fmt::format("the record is longer than {} MiB", kMaxJsonRecordBytes >> 20),
                sqlstate::kLimitExceeded);
      }
      ThrowAt(text_, position_ + error.pos,
              fmt::format("the record from line {} is not valid JSON: {}", LineAt(text_, position_), error.msg));
    }
    CheckDepth(*document, text_, position_);
    records.push_back(text_.substr(position_, document->dat_read));
    position_ += document->dat_read;
    PassSeparator();
  }
  records_before_batch_ = records_;
  records_ += records.size();
  return records;
}

std::string JsonRecordReader::Place(std::string_view record, size_t index_in_batch) const {
  const size_t line = LineAt(text_, record.data() - text_.data());
  if (!is_array_) return fmt::format("line {}", line);
  return fmt::format("line {}, record {}", line, records_before_batch_ + index_in_batch + 1);
}

void JsonRecordReader::SkipBlanks() {
  position_ = std::min(text_.find_first_not_of(" \t\r\n", position_), text_.size());
}

bool JsonRecordReader::Take(char letter) {
  if (!text_.substr(position_).starts_with(letter)) return false;
  ++position_;
  SkipBlanks();
  return true;
}

void JsonRecordReader::PassSeparator() {
  SkipBlanks();
  if (!is_array_) return;
  if (!Take(',') && position_ < text_.size() && text_[position_] != ']')
    ThrowAt(text_, position_, "a comma is missing");
  PassEndOfArray();
}

void JsonRecordReader::PassEndOfArray() {
  if (position_ == text_.size()) ThrowAt(text_, position_, "the array is not closed");
  if (Take(']') && position_ < text_.size()) ThrowAt(text_, position_, "text follows the end of the array");
}

}  // namespace fulmar::sql
