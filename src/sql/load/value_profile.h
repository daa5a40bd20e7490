#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sql/load/moment_text.h"
#include "sql/load/number_text.h"

namespace fulmar::sql {

// An object with more distinct keys than this is kept as JSON, and a file with more columns is refused.
inline constexpr size_t kMaxFields = 200;
inline constexpr size_t kMaxColumns = 4096;

// What all the values in a column of a text file look like, which decides its type. Not thread-safe.
struct ValueProfile {
  enum Trait : uint32_t {
    kText = 1U << 0,
    kBoolean = 1U << 1,
    kList = 1U << 2,
    kObject = 1U << 3,
    // JSON that no struct can hold: too deep, or with too many keys or clashing ones.
    kIrregular = 1U << 4,

    kInteger = 1U << 5,
    kFraction = 1U << 6,
    kNonFinite = 1U << 7,
    // 12E3 or 555 123, which are taken for numbers only beside fractions.
    kCodeLike = 1U << 8,
    // 1.234.567, which is a number only in a file with decimal commas.
    kGroupedByPoints = 1U << 9,
    // 1.234 and 1,234, each of which is a fraction or an integer.
    kOpenPoint = 1U << 10,
    kOpenComma = 1U << 11,
    // These four say more about the numbers above.
    kNeedsDecimalPoint = 1U << 12,
    kNeedsDecimalComma = 1U << 13,
    kBeyondBigint = 1U << 14,
    kBeyondDouble = 1U << 15,

    kDate = 1U << 16,
    kTimestamp = 1U << 17,
    kZonedTimestamp = 1U << 18,
    kTime = 1U << 19,
    // These three say more about the dates and times above.
    kNeedsDayFirst = 1U << 20,
    kNeedsMonthFirst = 1U << 21,
    kNanoseconds = 1U << 22,
  };
  static constexpr uint32_t kAboutNumbers = kDate - kInteger;
  static constexpr uint32_t kAboutMoments = (kNanoseconds << 1) - kDate;

  bool Has(uint32_t any) const { return (traits & any) != 0; }
  // Whether there are values, and all their traits are among these.
  bool HasOnly(uint32_t allowed) const { return traits != 0 && (traits & ~allowed) == 0; }

  // A field of a CSV file, which may be anything.
  void AddField(std::string_view text, const MomentReader& moments);
  // A string in JSON, which is text unless it is a date or a time.
  void AddString(std::string_view text, const MomentReader& moments);
  void AddNumber(const NumberText& number, uint32_t number_traits);
  void AddTyped(uint32_t value_traits);
  void AddText(std::string_view text);

  // The child of this name, in any letter case, which is added if it is new. It is looked for at `hint` first.
  ValueProfile& Child(std::string_view child_name, size_t hint);
  // With more than `max_children` children, a profile becomes kIrregular and takes no more.
  void Merge(const ValueProfile& other, size_t max_children = kMaxFields);

  std::string name;
  uint32_t traits = 0;
  // The most that any number has.
  int64_t integer_digits = 0;
  int64_t scale = 0;
  // How many values are numbers, booleans, dates or times, and how many are other text. Blank ones are neither.
  uint64_t typed_values = 0;
  uint64_t text_values = 0;
  // One of the latter, unless all are long.
  std::string text_example;
  // The fields of objects. The elements of lists are in a child with no name.
  std::vector<ValueProfile> children;
};

}  // namespace fulmar::sql
