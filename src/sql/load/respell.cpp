#include "sql/load/respell.h"

#include <duckdb/common/vector/flat_vector.hpp>
#include <duckdb/common/vector/list_vector.hpp>
#include <duckdb/common/vector/string_vector.hpp>
#include <duckdb/common/vector/struct_vector.hpp>
#include <limits>

#include "base/error.h"
#include "sql/load/number_text.h"

namespace fulmar::sql {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;

// Nothing stands for the text as it is.
using Respelled = std::optional<std::string>;

constexpr std::string_view kOrKeepAsText = "or keep the column as text with --types";

[[noreturn]] void Refuse(std::string_view text, std::string_view reason) {
  constexpr size_t kShownCharacters = 80;
  throw Error(sqlstate::kBadData, R"("{:.{}}" {})", text, kShownCharacters, reason);
}

[[noreturn]] void Refuse(std::string_view text, std::string_view reason, const RespellRules& rules,
                         std::string_view flags) {
  Refuse(text, rules.suggests_flags ? fmt::format("{}; {}", reason, flags) : std::string(reason));
}

NumberText NumberIn(std::string_view text, const LogicalType& target, const RespellRules& rules) {
  const DecimalMark mark = rules.spelling.decimal_mark;
  auto with_point = NumberText::Read(text, '.');
  if (with_point && (mark == DecimalMark::kPoint || (mark == DecimalMark::kLikelyPoint && with_point->is_canonical))) {
    return *std::move(with_point);
  }
  auto with_comma = NumberText::Read(text, ',');
  if (with_comma && mark == DecimalMark::kComma) return *std::move(with_comma);
  if (with_point && with_comma && with_point->has_mark != with_comma->has_mark) {
    Refuse(text, "may be a fraction or a whole number", rules, "give --decimal-mark point or --decimal-mark comma");
  }
  if (with_point && mark != DecimalMark::kComma) return *std::move(with_point);
  if (with_comma && mark == DecimalMark::kUnknown) return *std::move(with_comma);
  if (with_point || with_comma) {
    const std::string_view other = with_point ? "point" : "comma";
    Refuse(text, fmt::format("is a number only with a decimal {}", other), rules,
           fmt::format("give --decimal-mark {}, {}", other, kOrKeepAsText));
  }
  Refuse(text, fmt::format("is not a number, which {} needs", target.ToString()), rules,
         "if it stands for NULL, give --null");
}

Respelled RespellNumber(std::string_view text, const LogicalType& target, const RespellRules& rules) {
  if (target.IsFloating() && IsNonFinite(text)) return std::nullopt;
  const NumberText number = NumberIn(text, target, rules);
  const auto refuse_unless_chosen = [&](std::string_view loss) {
    if (rules.type_is_chosen) return;
    Refuse(text, fmt::format("would lose {0} as {1}; to allow that, give --types COLUMN={1}", loss, target.ToString()));
  };
  if (number.is_padded) refuse_unless_chosen("its leading zero or plus sign");
  if (!target.IsFloating()) {
    const int scale = target.id() == LogicalTypeId::DECIMAL ? duckdb::DecimalType::GetScale(target) : 0;
    if (number.Scale() > scale) Refuse(text, fmt::format("has more decimals than {} holds", target.ToString()));
  } else if (target.id() == LogicalTypeId::DOUBLE) {
    // Programs print doubles with up to 17 digits, not always the fewest that would do.
    const bool is_printed_double = number.has_mark &&
                                   number.digits.size() <= std::numeric_limits<double>::max_digits10 &&
                                   std::abs(number.exponent) < std::numeric_limits<double>::max_exponent10;
    if (!is_printed_double && !number.SurvivesDouble()) refuse_unless_chosen("digits");
  }
  return number.is_canonical ? Respelled() : number.Canonical();
}

MomentText InFileOrder(std::string_view text, const MomentText& moment, const RespellRules& rules) {
  const DateOrder order = rules.spelling.date_order;
  if (moment.has_short_year) {
    Refuse(text, "has a two-digit year", rules,
           fmt::format("give a --date-format such as %d/%m/%y, {}", kOrKeepAsText));
  }
  if (!moment.has_open_order) return moment;
  const auto day_first = order == DateOrder::kMonthFirst ? std::nullopt : moment.InOrder(DateOrder::kDayFirst);
  const auto month_first = order == DateOrder::kDayFirst ? std::nullopt : moment.InOrder(DateOrder::kMonthFirst);
  if (day_first && month_first && moment.day != moment.month) {
    Refuse(text, "may have the day or the month first", rules, "give --date-format %d/%m/%Y or --date-format %m/%d/%Y");
  }
  if (day_first) return *day_first;
  if (month_first) return *month_first;
  Refuse(text, "has its day and month in the other order", rules, "see --date-format");
}

int NanosecondsInUnit(LogicalTypeId type) {
  switch (type) {
    case LogicalTypeId::TIMESTAMP_SEC:
      return 1'000'000'000;
    case LogicalTypeId::TIMESTAMP_MS:
      return 1'000'000;
    case LogicalTypeId::TIMESTAMP_NS:
    case LogicalTypeId::TIMESTAMP_TZ_NS:
    case LogicalTypeId::TIME_NS:
      return 1;
    default:
      return 1'000;
  }
}

bool IsTimeOfDay(LogicalTypeId type) {
  return type == LogicalTypeId::TIME || type == LogicalTypeId::TIME_NS || type == LogicalTypeId::TIME_TZ;
}

bool IsZoned(LogicalTypeId type) {
  return type == LogicalTypeId::TIMESTAMP_TZ || type == LogicalTypeId::TIMESTAMP_TZ_NS ||
         type == LogicalTypeId::TIME_TZ;
}

bool IsMoment(LogicalTypeId type) {
  return IsTimeOfDay(type) || IsZoned(type) || type == LogicalTypeId::DATE || type == LogicalTypeId::TIMESTAMP ||
         type == LogicalTypeId::TIMESTAMP_SEC || type == LogicalTypeId::TIMESTAMP_MS ||
         type == LogicalTypeId::TIMESTAMP_NS;
}

// What exports hold for values at the edges of these types, which only SQL's own cast reads.
bool IsSqlOnlyMoment(std::string_view text) {
  std::string_view rest = text;
  const bool has_long_year = TakeDigits(rest).size() > 4 && rest.starts_with('-');
  return has_long_year || IsNonFinite(text) || text.starts_with("24:00:00") || text.find("(BC)") != std::string::npos;
}

Respelled RespellMoment(std::string_view text, const LogicalType& target, const RespellRules& rules) {
  const auto spelled = rules.moments.Read(text);
  if (!spelled && IsSqlOnlyMoment(text)) return std::nullopt;
  if (!spelled || spelled->has_date == IsTimeOfDay(target.id())) {
    Refuse(text, fmt::format("is not a {}", target.ToString()), rules,
           "give --date-format for another spelling, or --null if it stands for NULL");
  }
  const MomentText moment = InFileOrder(text, *spelled, rules);
  const auto refuse = [&](std::string_view loss) {
    Refuse(text, fmt::format("would lose {} as {}", loss, target.ToString()));
  };
  if (target.id() == LogicalTypeId::DATE && !moment.IsMidnight()) refuse("its time");
  if (moment.nanosecond % NanosecondsInUnit(target.id()) != 0) refuse("digits");
  if (moment.offset_seconds.value_or(0) != 0 && !IsZoned(target.id())) refuse("its offset from UTC");
  return moment.is_canonical ? Respelled() : moment.Canonical();
}

void RespellValues(duckdb::Vector& texts, const LogicalType& target, const RespellRules& rules) {
  const bool is_number = target.IsNumeric();
  const bool is_moment = IsMoment(target.id());
  auto* values = duckdb::FlatVector::GetDataMutable<duckdb::string_t>(texts);
  duckdb::ValidityMask& validity = duckdb::FlatVector::ValidityMutable(texts);
  const duckdb::idx_t rows = texts.size();
  for (duckdb::idx_t row = 0; row < rows; ++row) {
    if (!validity.RowIsValid(row)) continue;
    const std::string_view text = Trimmed({values[row].GetData(), values[row].GetSize()});
    if (text.empty()) {
      validity.SetInvalid(row);
      continue;
    }
    Respelled respelled;
    if (is_number) respelled = RespellNumber(text, target, rules);
    if (is_moment) respelled = RespellMoment(text, target, rules);
    if (!respelled && text.size() != values[row].GetSize()) respelled = text;
    if (respelled) values[row] = duckdb::StringVector::AddString(texts, *respelled);
  }
}

const LogicalType& ElementType(const LogicalType& type) {
  return type.id() == LogicalTypeId::ARRAY ? duckdb::ArrayType::GetChildType(type)
                                           : duckdb::ListType::GetChildType(type);
}

}  // namespace

LogicalType TextShape(const LogicalType& type) {
  switch (type.id()) {
    case LogicalTypeId::LIST:
    case LogicalTypeId::ARRAY:
      return LogicalType::LIST(TextShape(ElementType(type)));
    case LogicalTypeId::MAP:
      return LogicalType::MAP(TextShape(duckdb::MapType::KeyType(type)), TextShape(duckdb::MapType::ValueType(type)));
    case LogicalTypeId::STRUCT: {
      auto fields = duckdb::StructType::GetChildTypes(type);
      for (auto& field : fields) field.second = TextShape(field.second);
      return LogicalType::STRUCT(std::move(fields));
    }
    default:
      return LogicalType::VARCHAR;
  }
}

void Respell(duckdb::Vector& texts, const LogicalType& target, const RespellRules& rules) {
  switch (target.id()) {
    case LogicalTypeId::LIST:
    case LogicalTypeId::ARRAY:
    case LogicalTypeId::MAP:
      Respell(duckdb::ListVector::GetChildMutable(texts), ElementType(target), rules);
      return;
    case LogicalTypeId::STRUCT: {
      auto& fields = duckdb::StructVector::GetEntries(texts);
      for (size_t field = 0; field < fields.size(); ++field) {
        Respell(fields[field], duckdb::StructType::GetChildType(target, field), rules);
      }
      return;
    }
    case LogicalTypeId::VARCHAR:
    case LogicalTypeId::BLOB:
    case LogicalTypeId::ENUM:
      return;
    default:
      RespellValues(texts, target, rules);
  }
}

}  // namespace fulmar::sql
