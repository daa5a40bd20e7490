#include "sql/session/client_csv.h"

#include <algorithm>
#include <charconv>
#include <fstream>

#include "sql/session/file_guard.h"
#include "sql/session/parse.h"
#include "sql/session/results.h"
#include "sql/session/values.h"

namespace fulmar::sql {
namespace {

// The serial reader silently drops all that follows a quote that is never closed. A last record that starts with a
// quoted field turns such a quote into an error.
void AppendEndRecord(const ClientCopy& copy, size_t fields, const std::filesystem::path& path) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  int c = file.get();
  while (c != EOF && c != '\n' && c != '\r') c = file.get();
  const std::string newline = c != '\r' ? "\n" : (file.peek() == '\n' ? "\r\n" : "\r");
  file.clear();
  const bool lacks_newline = file.seekg(-1, std::ios::end).get() != newline.back();

  constexpr std::string_view kLetters = "abcd";
  const char letter = kLetters[kLetters.find_first_not_of(std::string{copy.delimiter, copy.quote, copy.escape})];
  file.seekp(0, std::ios::end) << (lacks_newline ? newline : "") << copy.quote << letter << copy.quote
                               << std::string(fields - 1, copy.delimiter) << newline;
  if (!file.flush()) throw Error(sqlstate::kIoError, "can't write to the spill folder");
}

std::string CsvQuery(const ClientCopy& copy, const std::vector<Column>& columns, const std::filesystem::path& file) {
  std::string fields;
  std::string never_null;
  for (const auto& column : columns) {
    const std::string name = QuoteLiteral(column.name);
    fields += name + ": 'VARCHAR',";
    if (copy.force_not_null.Contains(column.name)) never_null += name + ",";
  }
  const auto character = [](char c) { return QuoteLiteral(std::string_view(&c, 1)); };
  // The parallel reader gives up on some files with newlines inside quotes.
  return fmt::format(
      "FROM system.main.read_csv({}, columns = {{{}}}, header = {}, delim = {}, quote = {}, escape = {}, "
      "nullstr = {}, max_line_size = {}, buffer_size = {}, allow_quoted_nulls = false, auto_detect = false, "
      "hive_partitioning = false, compression = 'none', parallel = false{})",
      QuoteLiteral(file.string()), fields, copy.header, character(copy.delimiter), character(copy.quote),
      character(copy.escape), QuoteLiteral(copy.null), ClientCopy::kMaxRowBytes, ClientCopy::kMaxRowBytes,
      never_null.empty() ? "" : ", force_not_null = [" + never_null + "]");
}

// The reader's errors go on to name the file and to suggest options that COPY lacks, so only the reason is kept.
bool NextRecords(const ClientCopy& copy, Result& records, Batch& batch) {
  try {
    return records.Next(batch);
  } catch (const Error& error) {
    constexpr std::string_view kPrefix = "CSV Error on Line: ";
    std::string_view message = error.what();
    if (message.starts_with("The CSV Parser state machine")) {
      throw Error(sqlstate::kBadCopyData, "COPY {}: a quote is misplaced, or lines end in different ways", copy.table);
    }
    if (!message.starts_with(kPrefix)) throw;
    uint64_t line = 0;
    std::from_chars(message.data() + kPrefix.size(), message.data() + message.size(), line);
    message = message.substr(0, message.find("\nPossible "));
    message = message.substr(0, message.find_last_not_of('\n') + 1);
    throw copy.ErrorAt(line, "", Error(error.State(), "{:.200}", message.substr(message.rfind('\n') + 1)));
  }
}

}  // namespace

void ReadClientCsv(Connection& connection, Execution& execution, const ClientCopy& copy,
                   const std::vector<Column>& columns, const std::filesystem::path& file,
                   const RowWriter::RecordHandler& handle) {
  if (std::filesystem::is_empty(file)) return;
  AppendEndRecord(copy, columns.size(), file);
  duckdb::ClientContext& context = connection.Context();
  const FileGrant grant(context, file);
  const std::unique_ptr<Result> records = connection.Attempt(execution, [&] {
    auto query = connection.Submit(ParseQuery(context, CsvQuery(copy, columns, file)).tree->Copy());
    std::vector<Column> texts = ClientColumns(query->GetNames(), query->GetTypes());
    return MakeRowsResult(connection, execution, std::move(query), "SELECT", std::move(texts),
                          /*ends_statement=*/false);
  });
  uint64_t line = copy.header ? 2 : 1;
  Batch batch;
  Batch next;
  for (bool has_next = NextRecords(copy, *records, next); has_next;) {
    std::swap(batch, next);
    has_next = NextRecords(copy, *records, next);
    const size_t row_count = batch.RowCount() - (has_next ? 0 : 1);  // Less the end record.
    for (size_t row = 0; row < row_count; ++row) {
      handle(batch.Row(row), line++);
      for (const Value& field : batch.Row(row)) {
        if (!field.IsNull()) line += std::ranges::count(field.As<std::string>(), '\n');
      }
    }
  }
}

}  // namespace fulmar::sql
