#include "server/flight/service.h"

#include <arrow/util/config.h>

#include <algorithm>
#include <array>

#include "base/log.h"
#include "base/version.h"
#include "server/arrow_rows.h"
#include "server/caught_error.h"

namespace fulmar::server::flight {
namespace {

using arrow::flight::FlightStatusCode;
using protocol::SqlSchema;

// The first that a SQLSTATE starts with applies. All others are faults of the request.
constexpr auto kCodes = std::to_array<std::pair<SqlState, FlightStatusCode>>({
    {"28", FlightStatusCode::Unauthenticated},
    {sqlstate::kPermissionDenied, FlightStatusCode::Unauthorized},
    {sqlstate::kCancelled, FlightStatusCode::Cancelled},
    {"53", FlightStatusCode::Unavailable},
    {"57", FlightStatusCode::Unavailable},
    {"58", FlightStatusCode::Internal},
    {"XX", FlightStatusCode::Internal},
});

arrow::Status StatusOf(const Error& error) {
  // It travels in a header, of which clients take only a few kilobytes.
  const std::string message = fmt::format("{}: {:.1500}", error.State(), error.what());
  if (error.State().starts_with("XX")) Log(LogLevel::kError, "Flight: {}", error.what());
  if (error.State() == sqlstate::kUndefinedTable) return arrow::Status::KeyError(message);
  if (error.State() == sqlstate::kDuplicateTable) return arrow::Status::AlreadyExists(message);
  if (error.State() == sqlstate::kUnsupported) return arrow::Status::NotImplemented(message);
  const auto* rule =
      std::ranges::find_if(kCodes, [&](const auto& each) { return error.State().starts_with(each.first); });
  return rule == kCodes.end() ? arrow::Status::Invalid(message) : arrow::flight::MakeFlightError(rule->second, message);
}

}  // namespace

arrow::Status CaughtStatus() { return StatusOf(CaughtError()); }

Service::Service(sql::Database& database, const ServerOptions& options)
    : database_(database), sessions_(database, options) {
  using enum protocol::SqlInfoOptions::SqlInfo;
  RegisterSqlInfo(FLIGHT_SQL_SERVER_NAME, std::string("Fulmar"));
  RegisterSqlInfo(FLIGHT_SQL_SERVER_VERSION, std::string(Version()));
  RegisterSqlInfo(FLIGHT_SQL_SERVER_ARROW_VERSION, std::string(ARROW_VERSION_STRING));
  RegisterSqlInfo(FLIGHT_SQL_SERVER_TRANSACTION,
                  int32_t{protocol::SqlInfoOptions::SQL_SUPPORTED_TRANSACTION_TRANSACTION});
  RegisterSqlInfo(SQL_IDENTIFIER_QUOTE_CHAR, std::string("\""));
  for (const auto yes : {FLIGHT_SQL_SERVER_SQL, FLIGHT_SQL_SERVER_BULK_INGESTION,
                         FLIGHT_SQL_SERVER_INGEST_TRANSACTIONS_SUPPORTED, SQL_DDL_SCHEMA, SQL_DDL_TABLE}) {
    RegisterSqlInfo(yes, true);
  }
  for (const auto no :
       {FLIGHT_SQL_SERVER_READ_ONLY, FLIGHT_SQL_SERVER_SUBSTRAIT, FLIGHT_SQL_SERVER_CANCEL, SQL_DDL_CATALOG}) {
    RegisterSqlInfo(no, false);
  }
}

arrow::Status Service::Handshake(Context context) {
  return Guarded([&] {
    context.AddHeader("authorization", sessions_.LogIn(context));
    return arrow::Status::OK();
  });
}

arrow::Result<protocol::ActionBeginTransactionResult> Service::BeginTransaction(
    Context context, const protocol::ActionBeginTransactionRequest& /*request*/) {
  return Guarded([&] { return arrow::Result(protocol::ActionBeginTransactionResult{sessions_.Begin(context)}); });
}

arrow::Status Service::EndTransaction(Context context, const protocol::ActionEndTransactionRequest& request) {
  return Guarded([&] {
    sessions_.End(context, request.transaction_id, request.action == protocol::ActionEndTransactionRequest::kCommit);
    return arrow::Status::OK();
  });
}

Service::Info Service::GetFlightInfoCatalogs(Context context, Descriptor descriptor) {
  return Promise(context, descriptor, SqlSchema::GetCatalogsSchema());
}

Service::Stream Service::DoGetCatalogs(Context context) { return Answer(context, ListCatalogs); }

Service::Info Service::GetFlightInfoSchemas(Context context, const protocol::GetDbSchemas& /*request*/,
                                            Descriptor descriptor) {
  return Promise(context, descriptor, SqlSchema::GetDbSchemasSchema());
}

Service::Stream Service::DoGetDbSchemas(Context context, const protocol::GetDbSchemas& request) {
  return Answer(context, [&](sql::Session& session) { return ListSchemas(session, request); });
}

Service::Info Service::GetFlightInfoTables(Context context, const protocol::GetTables& request, Descriptor descriptor) {
  return Promise(context, descriptor, TablesSchema(request));
}

Service::Stream Service::DoGetTables(Context context, const protocol::GetTables& request) {
  return Answer(context, [&](sql::Session& session) { return ListTables(session, request); });
}

Service::Info Service::GetFlightInfoTableTypes(Context context, Descriptor descriptor) {
  return Promise(context, descriptor, SqlSchema::GetTableTypesSchema());
}

Service::Stream Service::DoGetTableTypes(Context context) { return Answer(context, ListTableTypes); }

Service::Info Service::GetFlightInfoPrimaryKeys(Context context, const protocol::GetPrimaryKeys& /*request*/,
                                                Descriptor descriptor) {
  return Promise(context, descriptor, SqlSchema::GetPrimaryKeysSchema());
}

Service::Stream Service::DoGetPrimaryKeys(Context context, const protocol::GetPrimaryKeys& request) {
  return Answer(context, [&](sql::Session& session) { return ListPrimaryKey(session, request.table_ref); });
}

// There are no foreign keys.
Service::Info Service::GetFlightInfoExportedKeys(Context context, const protocol::GetExportedKeys& /*request*/,
                                                 Descriptor descriptor) {
  return Promise(context, descriptor, SqlSchema::GetExportedKeysSchema());
}

Service::Stream Service::DoGetExportedKeys(Context context, const protocol::GetExportedKeys& /*request*/) {
  return AnswerNone(context, SqlSchema::GetExportedKeysSchema());
}

Service::Info Service::GetFlightInfoImportedKeys(Context context, const protocol::GetImportedKeys& /*request*/,
                                                 Descriptor descriptor) {
  return Promise(context, descriptor, SqlSchema::GetImportedKeysSchema());
}

Service::Stream Service::DoGetImportedKeys(Context context, const protocol::GetImportedKeys& /*request*/) {
  return AnswerNone(context, SqlSchema::GetImportedKeysSchema());
}

Service::Info Service::GetFlightInfoCrossReference(Context context, const protocol::GetCrossReference& /*request*/,
                                                   Descriptor descriptor) {
  return Promise(context, descriptor, SqlSchema::GetCrossReferenceSchema());
}

Service::Stream Service::DoGetCrossReference(Context context, const protocol::GetCrossReference& /*request*/) {
  return AnswerNone(context, SqlSchema::GetCrossReferenceSchema());
}

Service::Info Service::Promise(Context context, Descriptor descriptor, const std::shared_ptr<arrow::Schema>& schema) {
  return Guarded([&]() -> Info {
    sessions_.Authenticate(context);
    const arrow::flight::FlightEndpoint here({descriptor.cmd}, {}, std::nullopt, "");
    return std::make_unique<arrow::flight::FlightInfo>(
        Take(arrow::flight::FlightInfo::Make(*schema, descriptor, {here}, -1, -1)));
  });
}

Service::Stream Service::Answer(Context context, const std::function<Rows(sql::Session&)>& list) {
  return Guarded([&]() -> Stream {
    Rows rows;
    sessions_.Run(*sessions_.Find(context, ""), &context, [&](sql::Session& session) { rows = list(session); });
    return std::make_unique<arrow::flight::RecordBatchStream>(Take(arrow::RecordBatchReader::Make({rows})));
  });
}

Service::Stream Service::AnswerNone(Context context, const std::shared_ptr<arrow::Schema>& schema) {
  return Answer(context, [&](sql::Session& /*session*/) { return Take(arrow::RecordBatch::MakeEmpty(schema)); });
}

}  // namespace fulmar::server::flight
