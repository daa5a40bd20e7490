#include <libpq-fe.h>

#include <algorithm>
#include <array>
#include <exception>
#include <iostream>

#include "base/log.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/server_url.h"
#include "server/postgres/text_format.h"
#include "server/postgres/type_oids.h"

namespace fulmar::cli {
namespace {

namespace postgres = server::postgres;

constexpr int kRowsPerBatch = 1024;
constexpr size_t kCopyPieceBytes = size_t{1} << 20;

using ResultPointer = std::unique_ptr<PGresult, decltype(&PQclear)>;

std::string_view Field(const PGresult* result, int code) {
  const char* text = PQresultErrorField(result, code);
  return text == nullptr ? "" : text;
}

// The server counts characters, from 1.
size_t ByteOffset(std::string_view text, size_t position) {
  size_t offset = 0;
  for (size_t seen = 0; offset < text.size(); ++offset) {
    if ((text[offset] & 0xC0) != 0x80 && ++seen == position) break;
  }
  return offset;
}

std::vector<sql::Column> ColumnsOf(const PGresult* result) {
  std::vector<sql::Column> columns;
  columns.reserve(PQnfields(result));
  for (int i = 0; i < PQnfields(result); ++i) {
    columns.push_back({PQfname(result, i), postgres::TypeOf(PQftype(result, i))});
  }
  return columns;
}

sql::Batch RowsOf(const PGresult* result, const std::vector<sql::Column>& columns) {
  sql::Batch batch{.width = columns.size()};
  for (int row = 0; row < PQntuples(result); ++row) {
    for (int column = 0; column < PQnfields(result); ++column) {
      const std::string_view text(PQgetvalue(result, row, column), PQgetlength(result, row, column));
      if (PQgetisnull(result, row, column) != 0) {
        batch.values.emplace_back();
      } else if (columns[column].type.is_array) {
        batch.values.emplace_back(postgres::SplitArray(text));
      } else {
        batch.values.emplace_back(std::string(text));
      }
    }
  }
  return batch;
}

void LogNotice(void* /*unused*/, const PGresult* notice) {
  Log(LogLevel::kWarning, "{}", Field(notice, PG_DIAG_MESSAGE_PRIMARY));
}

class RemoteClient final : public Client {
 public:
  explicit RemoteClient(const PostgresTarget& target) {
    const auto& [url, credentials] = target;
    // libpq's message about a URL that it can't read quotes the URL, with any password in it.
    if (!std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)>(PQconninfoParse(url.c_str(), nullptr),
                                                                      PQconninfoFree)) {
      throw UsageError("--server is not a valid postgresql:// URL");
    }
    // What the URL says overrides the keys before it, and an empty value is as none.
    constexpr std::array<const char*, 7> kKeys{"user",   "password",       "port", "fallback_application_name",
                                               "dbname", "client_encoding"};
    const std::array<const char*, 7> values{
        credentials.user.c_str(), credentials.password.c_str(), "5433", "fulmar", url.c_str(), "UTF8"};
    connection_.reset(PQconnectdbParams(kKeys.data(), values.data(), /*expand_dbname=*/1));
    if (PQstatus(connection_.get()) != CONNECTION_OK) throw ConnectionError();
    PQsetNoticeReceiver(connection_.get(), LogNotice, nullptr);
    canceller_.reset(PQgetCancel(connection_.get()));
  }

  void Cancel() override {
    std::array<char, 256> ignored{};
    PQcancel(canceller_.get(), ignored.data(), ignored.size());
  }

  bool InTransaction() const override {
    const PGTransactionStatusType status = PQtransactionStatus(connection_.get());
    return status == PQTRANS_INTRANS || status == PQTRANS_INERROR;
  }

 private:
  void RunStatement(std::string_view text, ResultSink& sink, const CopySource& source) override {
    if (text.find('\0') != std::string_view::npos) throw Error(sqlstate::kBadEncoding, "the SQL holds a zero byte");
    if (PQsendQuery(connection_.get(), std::string(text).c_str()) == 0) throw ConnectionError();
    PQsetChunkedRowsMode(connection_.get(), kRowsPerBatch);
    try {
      ReadResults(text, sink, source);
    } catch (...) {
      Abandon();
      throw;
    }
  }

  ResultPointer NextResult() const { return {PQgetResult(connection_.get()), PQclear}; }

  void ReadResults(std::string_view text, ResultSink& sink, const CopySource& source) {
    std::optional<std::vector<sql::Column>> columns;
    std::string tag;
    while (const ResultPointer result = NextResult()) {
      switch (PQresultStatus(result.get())) {
        case PGRES_TUPLES_CHUNK:
        case PGRES_TUPLES_OK:
          if (!columns) sink.Begin(columns.emplace(ColumnsOf(result.get())));
          sink.Rows(RowsOf(result.get(), *columns));
          break;
        case PGRES_COPY_IN:
          SendCopyData(source);
          break;
        case PGRES_COPY_OUT:
          ReceiveCopyData([](std::string_view data) { Print(data, std::cout); });
          break;
        case PGRES_FATAL_ERROR:
          throw ServerError(result.get(), text);
        default:
          break;
      }
      if (const std::string_view status = PQcmdStatus(result.get()); !status.empty()) tag = status;
    }
    sink.End(tag);
  }

  void SendCopyData(const CopySource& source) {
    for (std::string_view data = source(); !data.empty(); data = source()) {
      for (size_t sent = 0; sent < data.size(); sent += kCopyPieceBytes) {
        const std::string_view piece = data.substr(sent, kCopyPieceBytes);
        if (PQputCopyData(connection_.get(), piece.data(), static_cast<int>(piece.size())) != 1) {
          throw ConnectionError();
        }
      }
    }
    if (PQputCopyEnd(connection_.get(), nullptr) != 1) throw ConnectionError();
  }

  void ReceiveCopyData(const std::function<void(std::string_view)>& take) {
    char* data = nullptr;
    for (int size = 0; (size = PQgetCopyData(connection_.get(), &data, /*async=*/0)) > 0;) {
      const std::unique_ptr<char, decltype(&PQfreemem)> owner(data, PQfreemem);
      take({data, static_cast<size_t>(size)});
    }
  }

  // Brings the connection to the end of a statement that failed, at either end.
  void Abandon() {
    while (const ResultPointer result = NextResult()) {
      const ExecStatusType status = PQresultStatus(result.get());
      if (PQstatus(connection_.get()) != CONNECTION_OK) return;
      if (status == PGRES_COPY_IN) PQputCopyEnd(connection_.get(), "the client gave up");
      if (status == PGRES_COPY_OUT || status == PGRES_TUPLES_CHUNK) Cancel();
      if (status == PGRES_COPY_OUT) ReceiveCopyData([](std::string_view /*data*/) {});
    }
  }

  Error ConnectionError() const {
    const std::string_view message = PQerrorMessage(connection_.get());
    return {sqlstate::kConnectionFailure, "{}", message.substr(0, message.find_last_not_of('\n') + 1)};
  }

  Error ServerError(const PGresult* result, std::string_view text) const {
    const SqlState state = Field(result, PG_DIAG_SQLSTATE);
    if (state.empty()) return ConnectionError();
    const std::string_view detail = Field(result, PG_DIAG_MESSAGE_DETAIL);
    const Error error(state, "{}{}{}", Field(result, PG_DIAG_MESSAGE_PRIMARY), detail.empty() ? "" : "\n", detail);
    const std::string position(Field(result, PG_DIAG_STATEMENT_POSITION));
    return error.At(position.empty() ? std::nullopt : std::optional(ByteOffset(text, std::stoul(position))));
  }

  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
  std::unique_ptr<PGcancel, decltype(&PQfreeCancel)> canceller_{nullptr, PQfreeCancel};
};

}  // namespace

std::unique_ptr<Client> ConnectToServer(const std::string& url) {
  return std::make_unique<RemoteClient>(FindPostgresTarget(url));
}

}  // namespace fulmar::cli
