#include "sql/streams/error_table.h"

#include <algorithm>
#include <utf8proc_wrapper.hpp>

#include "sql/errors.h"
#include "sql/records/record_fault.h"
#include "sql/session/parse.h"
#include "sql/session/procedure.h"
#include "sql/streams/message_vectors.h"
#include "table/transaction.h"

namespace fulmar::sql {
namespace {

// A reason can quote a value of any length.
constexpr size_t kLongestReasonBytes = 1000;

StagedRows MakeStage(Connection& connection) {
  auto columns = EnvelopeColumns();
  columns.emplace_back("_value", duckdb::LogicalType::BLOB);
  columns.emplace_back("reason", duckdb::LogicalType::VARCHAR);
  return {connection, "bad_messages", columns};
}

}  // namespace

ErrorRows::ErrorRows(Connection& connection, const StreamDefinition& stream)
    : connection_(connection), stream_(stream), staged_(MakeStage(connection)) {}

void ErrorRows::Prepare() {
  try {
    CreateIfMissing();
    staged_.Bind(InsertSql());
  } catch (const duckdb::Exception& exception) {
    Rethrow(duckdb::ErrorData(exception));
  }
}

void ErrorRows::Insert(std::span<Message* const> messages) {
  try {
    CreateIfMissing();
    for (size_t first = 0; first < messages.size(); first += STANDARD_VECTOR_SIZE) {
      Stage(messages.subspan(first, std::min<size_t>(messages.size() - first, STANDARD_VECTOR_SIZE)));
    }
    staged_.Run(InsertSql());
  } catch (const duckdb::Exception& exception) {
    Rethrow(duckdb::ErrorData(exception));
  }
}

void ErrorRows::CreateIfMissing() {
  if (ReadingTransaction(connection_).Current()->FindTable(stream_.error_schema, stream_.error_table)) return;
  const std::string create = fmt::format(
      "CREATE TABLE {} (stream VARCHAR, topic VARCHAR, _partition INTEGER, _offset BIGINT, _timestamp TIMESTAMPTZ, "
      "_key BLOB, _value BLOB, reason VARCHAR, failed_at TIMESTAMPTZ)",
      FullName(stream_.error_schema, stream_.error_table));
  const auto result = connection_.Submit(ParseQuery(connection_.Context(), create).tree->Copy());
  result->Complete();
  ThrowIfError(*result);
}

void ErrorRows::Stage(std::span<Message* const> messages) {
  duckdb::DataChunk rows;
  AddEnvelopeVectors(messages, rows);
  AddBlobVector(messages, &Message::value, rows);
  duckdb::Vector& reasons = rows.data.emplace_back(duckdb::LogicalType::VARCHAR, messages.size());
  for (const Message* message : messages) {
    std::string reason = message->fault.substr(0, kLongestReasonBytes);
    duckdb::Utf8Proc::MakeValid(reason.data(), reason.size());
    reasons.Append(duckdb::Value(std::move(reason)));
  }
  rows.CheckCardinality(messages.size());
  staged_.Append(rows);
}

std::string ErrorRows::InsertSql() const {
  return fmt::format("INSERT INTO {} BY NAME SELECT {} AS stream, {} AS topic, *, now() AS failed_at FROM bad_messages",
                     FullName(stream_.error_schema, stream_.error_table), QuoteLiteral(stream_.name),
                     QuoteLiteral(stream_.options.at("topic")));
}

void ErrorRows::Rethrow(const duckdb::ErrorData& cause) const {
  const Error error = FromDuckDb(cause);
  throw Error(IsFaultOfRecord(error) ? sqlstate::kBadDefinition : error.State(),
              R"(can't write to the error table "{}": {})", stream_.error_table, error.what());
}

}  // namespace fulmar::sql
