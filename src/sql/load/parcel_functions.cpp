#include "sql/load/parcel_functions.h"

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/main/client_context_state.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/transaction/meta_transaction.hpp>
#include <mutex>

#include "sql/access/session_rights.h"
#include "sql/catalog/table_access.h"
#include "sql/errors.h"
#include "sql/session/instance.h"
#include "table/parcel.h"

namespace fulmar::sql {
namespace {

using duckdb::ClientContext;
using duckdb::LogicalType;
using Arguments = std::vector<duckdb::Value>;

// Twice what the rows of the largest tablet take before they are encoded.
constexpr uint64_t kMostParcelBytes = 2 * format::kDefaultTabletBytes;

struct ArrivingParcel final : duckdb::ClientContextState {
  void TransactionCommit(duckdb::MetaTransaction& /*transaction*/, ClientContext& /*context*/) override { bytes = {}; }
  void TransactionRollback(duckdb::MetaTransaction& /*transaction*/, ClientContext& /*context*/) override {
    bytes = {};
  }

  std::mutex mutex;
  std::optional<std::string> bytes;
};

catalog::Snapshot::Table FindTable(ClientContext& context, const Arguments& arguments) {
  // A parcel's partition values are taken on trust.
  access::RequireAdministrator(context, "loading ready-made tablets");
  const auto snapshot = TransactionOf(context).Current();
  const std::string schema = arguments[0].ToString();
  if (!snapshot->FindSchema(schema)) throw Error(sqlstate::kUndefinedSchema, "there is no schema {}", schema);
  return snapshot->FindTable(schema, arguments[1].ToString());
}

duckdb::Value DescribeTable(ClientContext& context, const Arguments& arguments) {
  const catalog::Snapshot::Table table = FindTable(context, arguments);
  return table ? duckdb::Value::BLOB_RAW(table::DescribeTable(table->Definition())) : duckdb::Value(LogicalType::BLOB);
}

duckdb::Value RegisterTablet(ClientContext& context, const Arguments& arguments) {
  context.ActiveTransaction().ModifyDatabase(DatabaseOf(context).GetAttached(), {});
  const catalog::Snapshot::Table table = FindTable(context, arguments);
  if (!table) throw Error(sqlstate::kUndefinedTable, "there is no table {}", arguments[1].ToString());
  const std::string& piece = duckdb::StringValue::Get(arguments[2]);
  const auto start = arguments[3].GetValue<uint64_t>();
  const auto size = arguments[4].GetValue<uint64_t>();
  if (size > kMostParcelBytes) throw Error(sqlstate::kLimitExceeded, "a tablet is over {} MiB", kMostParcelBytes >> 20);

  const auto parcel = context.registered_state->GetOrCreate<ArrivingParcel>("fulmar_parcel");
  const std::scoped_lock lock(parcel->mutex);
  std::string bytes = std::exchange(parcel->bytes, std::nullopt).value_or("");
  if (start != bytes.size() || start + piece.size() > size) {
    throw Error(sqlstate::kBadParameter, "the pieces of a tablet must come in order, in one transaction");
  }
  const bool is_whole = bytes.append(piece).size() == size;
  if (is_whole) {
    table::UnpackTablet(TransactionOf(context), table->Definition(), bytes);
  } else {
    parcel->bytes = std::move(bytes);
  }
  return duckdb::Value::BOOLEAN(is_whole);
}

duckdb::ScalarFunction RowByRow(const char* name, duckdb::vector<LogicalType> parameters, const LogicalType& returned,
                                duckdb::Value (*body)(ClientContext&, const Arguments&)) {
  const auto run = [name, body](duckdb::DataChunk& rows, duckdb::ExpressionState& state, duckdb::Vector& result) {
    for (duckdb::idx_t row = 0; row < rows.size(); ++row) {
      Arguments arguments;
      for (const duckdb::Vector& column : rows.data) {
        if (arguments.emplace_back(column.GetValue(row)).IsNull())
          throw duckdb::InvalidInputException("%s takes no NULL", name);
      }
      result.SetValue(row, CalledByDuckDb([&] { return body(state.GetContext(), arguments); }));
    }
  };
  duckdb::ScalarFunction function(name, std::move(parameters), returned, run);
  function.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  function.SetFallible();
  function.SetVolatile();
  return function;
}

}  // namespace

void RegisterParcelFunctions(Instance& instance) {
  const LogicalType text = LogicalType::VARCHAR;
  const LogicalType number = LogicalType::UBIGINT;
  duckdb::ExtensionLoader loader(*instance.duckdb->instance, "fulmar_load");
  loader.RegisterFunction(RowByRow("table_description", {text, text}, LogicalType::BLOB, DescribeTable));
  loader.RegisterFunction(RowByRow("register_tablet", {text, text, LogicalType::BLOB, number, number},
                                   LogicalType::BOOLEAN, RegisterTablet));
}

}  // namespace fulmar::sql
