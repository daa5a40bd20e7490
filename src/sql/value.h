#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <variant>
#include <vector>

// Values as they enter and leave a session. The types are those that clients know, so several SQL types share one.
namespace fulmar::sql {

enum class TypeId : uint8_t {
  kUnknown,      // Only for a parameter whose type is to be inferred.
  kBoolean,      // bool
  kInt16,        // int64_t
  kInt32,        // int64_t
  kInt64,        // int64_t
  kFloat,        // double
  kDouble,       // double
  kNumeric,      // string of decimal digits. Decimals, and integers that are too wide for kInt64.
  kText,         // string. Also enums, and whatever has no better form.
  kBlob,         // string of bytes
  kBits,         // string of '0' and '1'
  kUuid,         // string, in the form with hyphens
  kJson,         // string. Also structs, maps, unions, and lists of anything nested.
  kDate,         // int64_t days since 1970, or plus or minus kInfinity
  kTime,         // int64_t microseconds since midnight
  kTimeTz,       // Zoned, with the local time of day
  kTimestamp,    // int64_t microseconds since 1970, or plus or minus kInfinity
  kTimestampTz,  // Zoned, with microseconds since 1970 in UTC, or plus or minus kInfinity
  kInterval,     // Interval
};

inline constexpr int64_t kInfinity = std::numeric_limits<int64_t>::max();

struct Type {
  TypeId id = TypeId::kUnknown;
  bool is_array = false;  // If so, a value is a List of values of `id`.
  uint8_t precision = 0;  // Of a kNumeric, or 0 if it is not fixed.
  uint8_t scale = 0;

  bool operator==(const Type&) const = default;
};

struct Zoned {
  int64_t microseconds = 0;
  int32_t offset_seconds = 0;  // East of Greenwich. For a timestamp, that of the session's zone at that instant.

  bool operator==(const Zoned&) const = default;
};

struct Interval {
  int32_t months = 0;
  int32_t days = 0;
  int64_t microseconds = 0;

  bool operator==(const Interval&) const = default;
};

struct Value;
using List = std::vector<Value>;

// On the way in, a string may stand for a value of any type, and is read as SQL would read that literal.
struct Value : std::variant<std::monostate, bool, int64_t, double, std::string, Zoned, Interval, List> {
  using variant::variant;
  using variant::operator=;

  bool IsNull() const { return index() == 0; }

  template <typename T>
  const T& As() const {
    return std::get<T>(*this);
  }
};

struct Column {
  std::string name;
  Type type;

  bool operator==(const Column&) const = default;
};

// Some rows, one after another.
struct Batch {
  size_t width = 0;
  std::vector<Value> values;

  size_t RowCount() const { return width == 0 ? 0 : values.size() / width; }
  std::span<const Value> Row(size_t row) const { return std::span(values).subspan(row * width, width); }
};

}  // namespace fulmar::sql
