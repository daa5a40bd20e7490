#include "sql/load/load_functions.h"

#include <algorithm>
#include <duckdb/common/exception/conversion_exception.hpp>
#include <duckdb/common/vector_operations/vector_operations.hpp>
#include <duckdb/main/client_context_state.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/parser/qualified_name.hpp>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "sql/load/json_records.h"
#include "sql/load/read_arrow.h"
#include "sql/load/respell.h"
#include "sql/session/file_guard.h"
#include "sql/session/instance.h"
#include "sql/session/procedure.h"
#include "sql/write/plan_write.h"

namespace fulmar::sql {

struct LoadFunctions::State {
  State(const std::string& date_pattern, ArrowOpener opener) : moments(date_pattern), open_arrow(std::move(opener)) {}

  void Merge(const RecordProfile& part) {
    const std::scoped_lock lock(mutex);
    profile.columns.Merge(part.columns, kMaxColumns);
    profile.blank_records += part.blank_records;
  }

  const MomentReader moments;
  const ArrowOpener open_arrow;
  duckdb::ClientContext* context = nullptr;
  std::optional<FileGrant> grant;
  std::mutex mutex;
  RecordProfile profile;
};

namespace {

using duckdb::DataChunk;
using duckdb::idx_t;
using duckdb::LogicalType;
using duckdb::Vector;
using State = LoadFunctions::State;

constexpr const char* kStateKey = "fulmar_load";

struct RunningLoad final : duckdb::ClientContextState {
  explicit RunningLoad(State& own_state) : state(own_state) {}

  State& state;
};

State& StateOf(duckdb::ClientContext& context) {
  const auto load = context.registered_state->Get<RunningLoad>(kStateKey);
  if (load == nullptr) throw duckdb::PermissionException("permission denied: only a load can call this function");
  return load->state;
}

void ProfileFields(State& state, DataChunk& fields, Vector& result) {
  RecordProfile part;
  std::vector<uint8_t> is_blank(fields.size(), 1);
  for (idx_t column = 0; column < fields.ColumnCount(); ++column) {
    ValueProfile& profile = part.columns.children.emplace_back(ValueProfile{.name = std::to_string(column)});
    duckdb::UnifiedVectorFormat format;
    fields.data[column].ToUnifiedFormat(format);
    const auto* texts = duckdb::UnifiedVectorFormat::GetData<duckdb::string_t>(format);
    for (idx_t row = 0; row < is_blank.size(); ++row) {
      const idx_t index = format.sel->get_index(row);
      if (!format.validity.RowIsValid(index)) continue;
      const std::string_view text(texts[index].GetData(), texts[index].GetSize());
      if (Trimmed(text).empty()) continue;
      is_blank[row] = 0;
      profile.AddField(text, state.moments);
    }
  }
  part.blank_records = std::ranges::count(is_blank, 1);
  state.Merge(part);
  result.Reference(duckdb::Value::BOOLEAN(true), duckdb::count_t(fields.size()));
}

void ProfileJsonRecords(State& state, DataChunk& arguments, Vector& result) {
  RecordProfile part;
  ProfileJson(arguments.data[0], state.moments, part.columns);
  state.Merge(part);
  result.Reference(duckdb::Value::BOOLEAN(true), duckdb::count_t(arguments.size()));
}

void SplitJsonRecords(State& /*state*/, DataChunk& arguments, Vector& result) {
  SplitJson(arguments.data[0], arguments.data[1].GetType(), result);
}

void RespellTexts(State& state, DataChunk& arguments, Vector& result) {
  const auto constant = [&](idx_t index) { return arguments.data[index].GetValue(0).GetValue<uint8_t>(); };
  const Spelling spelling{static_cast<DecimalMark>(constant(2)), static_cast<DateOrder>(constant(3))};
  duckdb::VectorOperations::Copy(arguments.data[0], result, arguments.size(), 0, 0);
  duckdb::FlatVector::SetSize(result, arguments.size());
  Respell(result, arguments.data[1].GetType(), {state.moments, spelling, constant(4) != 0});
}

void RequireUnchanged(State& /*state*/, DataChunk& arguments, Vector& result) {
  duckdb::UnifiedVectorFormat format;
  arguments.data[1].ToUnifiedFormat(format);
  for (idx_t row = 0; row < arguments.size(); ++row) {
    if (duckdb::UnifiedVectorFormat::GetData<bool>(format)[format.sel->get_index(row)]) continue;
    throw Error(sqlstate::kBadData, "{:.80} would become {:.80} as {}; to allow that, give --types COLUMN={}",
                arguments.data[2].GetValue(row).ToString(), arguments.data[0].GetValue(row).ToString(),
                result.GetType().ToString(), result.GetType().ToString());
  }
  result.Reference(arguments.data[0]);
}

void ReturnTextShape(duckdb::ResolveScalarFunctionTypesInput& input) {
  input.GetBoundFunction().SetReturnType(TextShape(input.GetArgumentType(1)));
}

void TakeAndReturnTextShape(duckdb::ResolveScalarFunctionTypesInput& input) {
  input.GetBoundFunction().GetArguments()[0] = TextShape(input.GetArgumentType(1));
  ReturnTextShape(input);
}

void ReturnFirstType(duckdb::ResolveScalarFunctionTypesInput& input) {
  input.GetBoundFunction().SetReturnType(input.GetArgumentType(0));
}

}  // namespace

void RegisterLoadFunctions(Instance& instance) {
  const auto make = [&](const char* name, duckdb::vector<LogicalType> parameters,
                        void (*body)(State&, DataChunk&, Vector&), duckdb::resolve_scalar_types_t resolve_types) {
    const auto run = [body](DataChunk& arguments, duckdb::ExpressionState& expression, Vector& result) {
      try {
        body(StateOf(expression.GetContext()), arguments, result);
      } catch (const Error& error) {
        // TRY, by which a load finds the bad row, catches only this kind.
        throw duckdb::ConversionException(std::string(error.what()));
      }
    };
    const LogicalType returned = resolve_types == nullptr ? LogicalType::BOOLEAN : LogicalType::ANY;
    duckdb::ScalarFunction function(name, std::move(parameters), returned, run);
    function.SetResolveTypesCallback(resolve_types);
    function.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
    function.SetFallible();
    return function;
  };
  const LogicalType any = LogicalType::ANY;
  const LogicalType number = LogicalType::INTEGER;
  auto profile_fields = make("profile_fields", {}, ProfileFields, nullptr);
  profile_fields.GetSignature().AddArgs("fields", LogicalType::VARCHAR);
  profile_fields.SetVolatile();
  auto profile_json = make("profile_json", {any}, ProfileJsonRecords, nullptr);
  profile_json.SetVolatile();

  duckdb::ExtensionLoader loader(*instance.duckdb->instance, "fulmar_load");
  loader.RegisterFunction(profile_fields);
  loader.RegisterFunction(profile_json);
  loader.RegisterFunction(make("split_json", {any, any}, SplitJsonRecords, ReturnTextShape));
  loader.RegisterFunction(
      make("respell", {any, any, number, number, LogicalType::BOOLEAN}, RespellTexts, TakeAndReturnTextShape));
  loader.RegisterFunction(make("unchanged", {any, LogicalType::BOOLEAN, any}, RequireUnchanged, ReturnFirstType));
  loader.RegisterFunction(
      ReadArrowFunction([](duckdb::ClientContext& context) { return StateOf(context).open_arrow; }));
}

LoadFunctions::LoadFunctions(Session& session, const std::string& date_pattern, ArrowOpener open_arrow)
    : state_(std::make_unique<State>(date_pattern, std::move(open_arrow))) {
  RunProcedure(session, [&](Connection& connection) { state_->context = &connection.Context(); });
  state_->context->registered_state->Insert(kStateKey, duckdb::make_shared_ptr<RunningLoad>(*state_));
}

LoadFunctions::~LoadFunctions() {
  AssumeRowsInOrder(false);
  state_->context->registered_state->Remove(kStateKey);
}

void LoadFunctions::AllowFolder(const std::filesystem::path& folder) {
  state_->grant.emplace(*state_->context, folder);
}

const MomentReader& LoadFunctions::Moments() const { return state_->moments; }

RecordProfile LoadFunctions::TakeProfile() { return std::exchange(state_->profile, {}); }

void LoadFunctions::AssumeRowsInOrder(bool assume) {
  if (assume) {
    state_->context->registered_state->GetOrCreate<duckdb::ClientContextState>(kAssumeOrderKey);
  } else {
    state_->context->registered_state->Remove(kAssumeOrderKey);
  }
}

std::vector<std::string> SplitQualifiedName(const std::string& name) {
  std::vector<std::string> parts;
  try {
    for (const auto& part : duckdb::QualifiedName::ParseComponents(name)) parts.push_back(part.GetIdentifierName());
  } catch (const duckdb::Exception& error) {
    throw Error(sqlstate::kBadParameter, "{}", duckdb::ErrorData(error).RawMessage());
  }
  return parts;
}

}  // namespace fulmar::sql
