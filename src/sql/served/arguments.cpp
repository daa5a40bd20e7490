#include "sql/served/arguments.h"

#include <duckdb/parser/literal.hpp>

#include "sql/served/columns.h"
#include "sql/session/parsed_statement.h"
#include "sql/session/values.h"

namespace fulmar::sql::served {
namespace {

using duckdb::LogicalTypeId;

// Writes values so that no two lists of them give the same text.
struct ValueWriter {
  void operator()(std::monostate /*null*/) const {}
  void operator()(bool value) const { Write("{}", value); }
  void operator()(int64_t value) const { Write("{}", value); }
  void operator()(double value) const { Write("{}", std::bit_cast<int64_t>(value)); }
  void operator()(const std::string& value) const { Write("{}:{}", value.size(), value); }
  void operator()(Zoned value) const { Write("{}:{}", value.microseconds, value.offset_seconds); }
  void operator()(Interval value) const { Write("{}:{}:{}", value.months, value.days, value.microseconds); }
  void operator()(const List& list) const {
    Write("{}", list.size());
    for (const Value& element : list) Add(element);
  }

  void Add(const Value& value) const {
    Write(" {}=", value.index());
    std::visit(*this, static_cast<const Value::variant&>(value));
  }

  template <typename... Parts>
  void Write(fmt::format_string<Parts...> format, Parts&&... parts) const {
    fmt::format_to(std::back_inserter(text), format, std::forward<Parts>(parts)...);
  }

  std::string& text;
};

// Appends a value whose stored form needs no conversion, or else returns false.
bool AppendDirectly(format::Column& column, const Value& value, const duckdb::LogicalType& type) {
  const LogicalTypeId id = type.id();
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    const bool is_same =
        id == LogicalTypeId::BIGINT || id == LogicalTypeId::TIMESTAMP ||
        ((id == LogicalTypeId::INTEGER || id == LogicalTypeId::DATE) && std::in_range<int32_t>(*integer));
    if (is_same) AppendNumber(column, *integer);
    return is_same;
  }
  if (const auto* instant = std::get_if<Zoned>(&value); instant != nullptr && id == LogicalTypeId::TIMESTAMP_TZ) {
    AppendNumber(column, instant->microseconds);
    return true;
  }
  if (const auto* real = std::get_if<double>(&value); real != nullptr && id == LogicalTypeId::DOUBLE) {
    AppendNumber(column, std::bit_cast<int64_t>(*real));
    return true;
  }
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr || id != LogicalTypeId::VARCHAR || type.HasAlias()) return false;
  CheckEncoding(*text);
  AppendBytes(column, *text);
  return true;
}

void AppendChecked(format::Column& column, const duckdb::Value& value, const Argument& argument) {
  if (value.IsNull() || (value.type() != argument.type && !argument.adapts))
    Decline("a value is NULL or of a new type");
  AppendValue(column, value.DefaultCastAs(argument.type));
}

void LoadList(const Argument& argument, const ServedRequest& request, Register target, Run& run) {
  if (const auto* list = std::get_if<List>(&request.values[*argument.position])) {
    run.Charge(list->size() * work::kRow);
    const auto append = [&](const Value& element) { return AppendDirectly(run[target], element, argument.type); };
    if (std::ranges::all_of(*list, append)) return;
  }
  format::Column& column = run.Reset(target, run[target].kind);
  const duckdb::Value list = SqlValueOf(run.Context(), request, *argument.position);
  run.Charge(duckdb::ListValue::GetChildren(list).size() * work::kKey);
  for (const duckdb::Value& element : duckdb::ListValue::GetChildren(list)) AppendChecked(column, element, argument);
}

}  // namespace

duckdb::Value SqlValueOf(duckdb::ClientContext& context, const ServedRequest& request, size_t position) {
  const Value& value = request.values[position];
  if (request.prepared != nullptr) {
    const ParsedStatement& statement = *request.prepared;
    return ToSqlValue(context, value, statement.parameters[position], statement.parameter_sql_types[position]);
  }
  const TypeId type = request.text->Literals()[position].type;
  if (type == TypeId::kText) return {value.As<std::string>()};
  if (type == TypeId::kInt64) return duckdb::Literal::Integer(value.As<int64_t>()).ToValue();
  return duckdb::Literal::Number(value.As<std::string>()).ToValue();
}

std::string PinnedKey(duckdb::ClientContext& context, const ServedRequest& request, std::span<const Pin> pins) {
  // No request's own key has this byte.
  std::string key = std::string(request.key) + "\xFB";
  const ValueWriter writer{key};
  for (const Pin pin : pins) {
    writer.Write(",{}", pin.position);
    if (pin.is_type_only) {
      writer.Write(":{}", SqlValueOf(context, request, pin.position).type().ToString());
    } else {
      writer.Add(request.values[pin.position]);
    }
  }
  return key;
}

void LoadArguments(std::span<const Argument> arguments, const ServedRequest& request, Run& run) {
  for (Register target = 0; target < arguments.size(); ++target) {
    const Argument& argument = arguments[target];
    format::Column& column = run.Reset(target, argument.kind);
    if (!argument.position) {
      AppendNumber(column, request.now_microseconds);
      continue;
    }
    const Value& value = request.values[*argument.position];
    if (value.index() != argument.alternative) Decline("a value is NULL or of a new type");
    if (argument.is_list) {
      LoadList(argument, request, target, run);
    } else if (!AppendDirectly(column, value, argument.type)) {
      AppendChecked(column, SqlValueOf(run.Context(), request, *argument.position), argument);
    }
  }
}

}  // namespace fulmar::sql::served
