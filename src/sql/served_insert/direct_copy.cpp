#include "sql/served_insert/direct_copy.h"

#include <algorithm>
#include <charconv>
#include <utf8proc_wrapper.hpp>

#include "sql/physical_types.h"

namespace fulmar::sql {
namespace {

using duckdb::LogicalType;

// About 30,000 years from 1970. Further out, DuckDB's casts between zones may fail.
constexpr int64_t kFurthestMicroseconds = 1'000'000'000'000'000'000;

bool AppendStored(int64_t stored, format::Column& target) {
  target.values.push_back(stored);
  if (!target.nulls.empty()) target.nulls.push_back(0);
  return true;
}

bool AppendNull(format::Column& target) {
  target.nulls.resize(target.Rows());
  target.nulls.push_back(1);
  target.values.push_back(target.kind == format::Kind::kBytes ? static_cast<int64_t>(target.bytes.size()) : 0);
  return true;
}

bool AppendText(const std::string& text, format::Column& target) {
  if (!duckdb::Utf8Proc::IsValid(text.data(), text.size())) return false;
  target.bytes += text;
  return AppendStored(static_cast<int64_t>(target.bytes.size()), target);
}

}  // namespace

DirectCopy::DirectCopy(TypeId source, std::span<const LogicalType> targets, bool is_zone_utc) {
  const auto all_are = [&](const LogicalType& wanted) {
    return std::ranges::all_of(targets, [&](const LogicalType& target) { return target == wanted; });
  };
  const bool is_integer = source == TypeId::kInt16 || source == TypeId::kInt32 || source == TypeId::kInt64;
  if ((is_integer || source == TypeId::kText) && NarrowToIntegers(targets)) {
    kind_ = is_integer ? Kind::kInteger : Kind::kIntegerFromText;
  } else if ((is_integer || source == TypeId::kDouble) && all_are(LogicalType::DOUBLE)) {
    kind_ = Kind::kDouble;
  } else if (source == TypeId::kText && all_are(LogicalType::VARCHAR)) {
    kind_ = Kind::kText;
  } else if (source == TypeId::kBoolean && all_are(LogicalType::BOOLEAN)) {
    kind_ = Kind::kBoolean;
  } else if ((source == TypeId::kTimestamp && all_are(LogicalType::TIMESTAMP)) ||
             (source == TypeId::kTimestampTz &&
              (all_are(LogicalType::TIMESTAMP_TZ) || (is_zone_utc && all_are(LogicalType::TIMESTAMP))))) {
    kind_ = source == TypeId::kTimestamp ? Kind::kInteger : Kind::kInstant;
    lowest_ = -kFurthestMicroseconds;
    highest_ = kFurthestMicroseconds;
  }
}

bool DirectCopy::Append(const Value& value, format::Column& target) const {
  if (kind_ == Kind::kNone) return false;
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    if (kind_ == Kind::kDouble) return AppendStored(ToStored(static_cast<double>(*integer)), target);
    return kind_ == Kind::kInteger && AppendInteger(*integer, target);
  }
  if (const auto* text = std::get_if<std::string>(&value)) {
    if (kind_ != Kind::kIntegerFromText) return kind_ == Kind::kText && AppendText(*text, target);
    const std::string_view digits = *text;
    int64_t integer = 0;
    const auto [end, status] = std::from_chars(digits.begin(), digits.end(), integer);
    return status == std::errc() && end == digits.end() && AppendInteger(integer, target);
  }
  if (const auto* real = std::get_if<double>(&value))
    return kind_ == Kind::kDouble && AppendStored(ToStored(*real), target);
  if (const auto* truth = std::get_if<bool>(&value))
    return kind_ == Kind::kBoolean && AppendStored(ToStored(*truth), target);
  if (const auto* instant = std::get_if<Zoned>(&value))
    return kind_ == Kind::kInstant && AppendInteger(instant->microseconds, target);
  return value.IsNull() && AppendNull(target);
}

bool DirectCopy::NarrowToIntegers(std::span<const LogicalType> targets) {
  const auto narrow = [&]<typename T>(T) {
    // Wider integers, and UBIGINT, are stored in another form.
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, uint64_t>) {
      lowest_ = std::max<int64_t>(lowest_, std::numeric_limits<T>::min());
      highest_ = std::min<int64_t>(highest_, std::numeric_limits<T>::max());
      return true;
    }
    return false;
  };
  return std::ranges::all_of(
      targets, [&](const LogicalType& target) { return target.IsIntegral() && VisitFixedWidth(target, narrow); });
}

bool DirectCopy::AppendInteger(int64_t value, format::Column& target) const {
  return value >= lowest_ && value <= highest_ && AppendStored(value, target);
}

}  // namespace fulmar::sql
