#include <iostream>

#include "base/log.h"
#include "cli/client.h"
#include "cli/output.h"
#include "server/postgres/copy_in.h"
#include "server/postgres/copy_out.h"
#include "server/postgres/replies.h"
#include "server/text_values.h"

namespace fulmar::cli {
namespace {

namespace postgres = server::postgres;

void SendRows(sql::Result& result, ResultSink& sink) {
  const std::vector<sql::Column>& columns = result.Columns();
  if (columns.empty()) return;
  sql::Batch batch;
  // Most errors come with the first rows, and then nothing has been printed.
  bool has_rows = result.Next(batch);
  sink.Begin(columns);
  for (; has_rows; has_rows = result.Next(batch)) {
    server::ReplaceWithText(batch, columns);
    sink.Rows(batch);
  }
}

void CopyOut(sql::Result& result, const sql::ClientCopy& copy) {
  postgres::CopyEncoder encoder(copy, result.Columns());
  Print(encoder.Header(), std::cout);
  for (sql::Batch batch; result.Next(batch);) {
    std::string data;
    for (size_t row = 0; row < batch.RowCount(); ++row) encoder.AppendRow(batch.Row(row), data);
    Print(data, std::cout);
  }
  Print(encoder.Trailer(), std::cout);
}

class LocalClient final : public Client {
 public:
  explicit LocalClient(sql::Database& database) : database_(database), session_(database.Connect()) {}

  void Cancel() override { session_->Cancel(); }
  bool InTransaction() const override { return session_->State() != sql::TransactionState::kIdle; }

 private:
  void RunStatement(std::string_view text, ResultSink& sink, const CopySource& source) override {
    session_->ForgetCancel();
    const sql::StatementPointer statement = session_->Split(text).at(0);
    const std::optional<sql::ClientCopy>& copy = statement->Copy();
    if (copy && copy->direction == sql::ClientCopy::Direction::kIn) {
      const auto receiver = postgres::StartCopyIn(*session_, statement, database_.SpillDirectory());
      for (std::string_view data = source(); !data.empty(); data = source()) receiver->Feed(data);
      const uint64_t row_count = receiver->Finish();
      for (const Error& warning : receiver->Warnings()) Log(LogLevel::kWarning, "{}", warning.what());
      return sink.End(postgres::CommandTag("COPY", row_count));
    }
    const std::unique_ptr<sql::Result> result = session_->Execute(statement, {});
    if (copy) {
      CopyOut(*result, *copy);
    } else {
      SendRows(*result, sink);
    }
    for (const Error& warning : session_->TakeWarnings()) Log(LogLevel::kWarning, "{}", warning.what());
    sink.End(postgres::CommandTag(result->Command(), result->RowCount()));
  }

  sql::Database& database_;
  std::unique_ptr<sql::Session> session_;
};

}  // namespace

std::unique_ptr<Client> ConnectLocally(sql::Database& database) { return std::make_unique<LocalClient>(database); }

}  // namespace fulmar::cli
