#include "sql/load/copied_values.h"

#include <duckdb/common/string_util.hpp>
#include <duckdb/common/vector/flat_vector.hpp>
#include <utility>
#include <yyjson.hpp>

#include "sql/load/copy_checks.h"
#include "sql/load/json_document.h"
#include "sql/load/moment_text.h"
#include "sql/load/number_text.h"

namespace fulmar::sql {
namespace {

using namespace duckdb_yyjson;  // NOLINT(google-build-using-namespace): a C library, whose names have their own prefix
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::StringUtil;

LogicalType RecordType(std::span<const std::string> names, std::span<const LogicalType> types) {
  duckdb::child_list_t<LogicalType> fields;
  for (size_t index = 0; index < names.size(); ++index) fields.emplace_back(names[index], types[index]);
  return LogicalType::STRUCT(std::move(fields));
}

// The vector is flat.
std::optional<std::string_view> TextAt(const duckdb::Vector& texts, size_t row) {
  if (duckdb::FlatVector::IsNull(texts, row)) return std::nullopt;
  const duckdb::string_t& text = duckdb::FlatVector::GetData<duckdb::string_t>(texts)[row];
  return std::string_view(text.GetData(), text.GetSize());
}

}  // namespace

CopiedValues::Target::Target(std::string own_name, const LogicalType& own_type)
    : name(std::move(own_name)), type(own_type) {
  if (type.id() == LogicalTypeId::LIST) children.emplace_back(name, duckdb::ListType::GetChildType(type));
  if (type.id() == LogicalTypeId::ARRAY) children.emplace_back(name, duckdb::ArrayType::GetChildType(type));
  if (type.id() != LogicalTypeId::STRUCT) return;
  for (const auto& [field, field_type] : duckdb::StructType::GetChildTypes(type)) {
    child_by_lowered_name.emplace(StringUtil::Lower(field.GetIdentifierName()), children.size());
    children.emplace_back(field.GetIdentifierName(), field_type);
  }
}

CopiedValues::CopiedValues(std::span<const std::string> names, std::span<const LogicalType> types, Rules rules)
    : record_("", RecordType(names, types)), rules_(rules) {}

void CopiedValues::AddFields(duckdb::DataChunk& fields) {
  fields.Flatten();
  for (size_t row = 0; row < fields.size(); ++row) {
    ++records_;
    bool is_empty = record_.children.size() > 1;
    for (size_t column = 0; column < record_.children.size(); ++column) {
      const std::optional<std::string_view> text = TextAt(fields.data[column], row);
      if (text) CheckText(*text, record_.children[column]);
      is_empty &= !text;
    }
    empty_records_ += is_empty ? 1 : 0;
  }
}

void CopiedValues::AddJson(duckdb::DataChunk& records) {
  records.Flatten();
  for (size_t row = 0; row < records.size(); ++row) {
    ++records_;
    const std::string_view text = TextAt(records.data[0], row).value_or("null");
    const JsonDocument document(yyjson_read(text.data(), text.size(), kJsonRecordFlags));
    if (document != nullptr) CheckJson(document->root, record_);
  }
}

std::optional<Error> CopiedValues::Finish() const {
  RequireNoDoubt(record_);
  if (unknown_key_ && !has_known_key_) throw Error(sqlstate::kBadCopyData, "no key of any record names a column");
  return empty_records_ > 0 ? EmptyRowsWarning(empty_records_) : unknown_key_;
}

void CopiedValues::CheckText(std::string_view text, Target& target) const {
  if (target.type.IsTemporal()) return CheckMoment(text, target);
  if (!target.type.IsIntegral() || std::ranges::all_of(text, IsDigit)) return;
  const auto number = NumberText::Read(Trimmed(text), rules_.decimal_mark);
  if (!number || number->Scale() == 0) return;
  throw Fault(target, sqlstate::kBadText,
              fmt::format(R"("{:.80}" has more decimals than {} holds)", text, target.type.ToString()));
}

// The reader tries one pattern on a whole column, so one date that has a single reading settles all the others.
void CopiedValues::CheckMoment(std::string_view text, Target& target) const {
  const bool is_date = target.type.id() == LogicalTypeId::DATE;
  if (!NeedsRespelling(text)) return;
  const std::optional<MomentText> moment = MomentReader("").Read(Trimmed(text));
  if (!moment || (moment->has_date && (is_date ? rules_.has_date_format : rules_.has_timestamp_format))) return;
  const auto fault = [&](std::string_view reason) {
    const std::string_view option = is_date ? "a DATEFORMAT" : "a TIMESTAMPFORMAT";
    return Fault(target, sqlstate::kBadDateTime,
                 fmt::format(R"("{}" {}; {}use `fulmar load`)", text, reason,
                             moment->has_date ? fmt::format("give {}, or ", option) : ""));
  };
  if (moment->has_short_year) throw fault("has a two-digit year");
  std::string_view rest = Trimmed(text);
  if (!moment->has_date || TakeDigits(rest).size() > 2) throw fault("would lose its AM or PM");
  if (!moment->has_open_order || moment->day == moment->month) return;
  if (!moment->InOrder(DateOrder::kDayFirst) || !moment->InOrder(DateOrder::kMonthFirst)) {
    target.shows_date_order = true;
  } else if (!target.doubt) {
    target.doubt = fault("may have the day or the month first");
  }
}

void CopiedValues::CheckJson(yyjson_val* value, Target& target) {
  if (yyjson_is_str(value) || yyjson_is_raw(value)) return CheckText(TextOf(value), target);
  if (target.type.id() == LogicalTypeId::STRUCT) return CheckObject(value, target);
  if (target.children.empty()) return;
  yyjson_arr_iter elements = yyjson_arr_iter_with(value);
  while (yyjson_val* element = yyjson_arr_iter_next(&elements)) CheckJson(element, target.children.front());
}

void CopiedValues::CheckObject(yyjson_val* object, Target& target) {
  yyjson_obj_iter keys = yyjson_obj_iter_with(object);
  while (yyjson_val* key = yyjson_obj_iter_next(&keys)) {
    const auto found = target.child_by_lowered_name.find(StringUtil::Lower(std::string(TextOf(key))));
    if (found == target.child_by_lowered_name.end()) {
      if (unknown_key_) continue;
      unknown_key_ =
          Error(kCopyWarning, R"(record {}: the key "{:.80}" has no column, and was left out)", records_, TextOf(key));
      continue;
    }
    Target& child = target.children[found->second];
    if (child.name != TextOf(key)) {
      throw Fault(
          child, sqlstate::kBadCopyData,
          fmt::format(R"(the key "{}" is in another letter case, which only `fulmar load` reads)", TextOf(key)));
    }
    has_known_key_ = true;
    CheckJson(yyjson_obj_iter_get_val(key), child);
  }
}

Error CopiedValues::Fault(const Target& target, SqlState state, std::string_view reason) const {
  return {state, R"(record {}, column "{}": {})", records_, target.name, reason};
}

void CopiedValues::RequireNoDoubt(const Target& target) {
  if (target.doubt && !target.shows_date_order) throw Error(*target.doubt);
  for (const Target& child : target.children) RequireNoDoubt(child);
}

}  // namespace fulmar::sql
