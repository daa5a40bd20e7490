#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Cuts JSON that a client has sent into its parts, with DuckDB's own parser. Numbers keep all their digits.
// Errors say where the fault is, by line and byte.
namespace fulmar::sql {

inline constexpr size_t kMaxJsonDepth = 100;
inline constexpr size_t kMaxJsonRecordBytes = size_t{8} << 20;

struct JsonItem {
  enum class Kind : uint8_t { kNull, kBoolean, kNumber, kString, kArray, kObject };

  std::string key;  // Empty in an array.
  Kind kind = Kind::kNull;
  std::string text;  // The contents of a string, and the JSON of anything else.
};

// Each throws if `json` is any other kind of value.
std::vector<JsonItem> MembersOfJsonObject(std::string_view json);
std::vector<JsonItem> ElementsOfJsonArray(std::string_view json);

// Finds the objects in JSON Lines, in one array, or in any text that has one after another. The text outlives it.
class JsonRecordReader {
 public:
  explicit JsonRecordReader(std::string_view text);

  // The next few megabytes of records, each a part of the text. Empty at the end.
  std::vector<std::string_view> Next();

  // Where a record of the last batch is, as in "line 7".
  std::string Place(std::string_view record, size_t index_in_batch) const;

 private:
  void SkipBlanks();
  bool Take(char letter);
  void PassSeparator();
  void PassEndOfArray();

  std::string_view text_;
  size_t position_ = 0;  // Between calls, that of a record or of the end.
  bool is_array_ = false;
  uint64_t records_before_batch_ = 0;
  uint64_t records_ = 0;
};

}  // namespace fulmar::sql
