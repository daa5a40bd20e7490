#include "cli/load_to_server.h"

#include <fmt/ranges.h>

#include <vector>

namespace fulmar::cli {
namespace {

// An expression for the text that the server reads back as exactly this value.
std::string WireText(const std::string& value, sql::Type type) {
  if (type.is_array) {
    const std::string element = fmt::format(R"('"' || replace(replace({}, '\', '\\'), '"', '\"') || '"')",
                                            WireText("element", {.id = type.id}));
    return fmt::format("'{{' || array_to_string(list_transform({}, lambda element: coalesce({}, 'NULL')), ',') || '}}'",
                       value, element);
  }
  if (type.id == sql::TypeId::kBlob) return fmt::format(R"('\x' || hex({}))", value);
  return fmt::format("CAST({} AS VARCHAR)",
                     type.id == sql::TypeId::kJson ? fmt::format("CAST({} AS JSON)", value) : value);
}

// A query with one value for each row of `query`: its line in COPY's text format. All threads can make these.
std::string CopyLines(sql::Session& session, const std::string& query) {
  const sql::StatementPointer prepared = session.Prepare(query, {});
  std::vector<std::string> fields;
  for (const sql::Column& column : prepared->Columns().value()) {
    const std::string text = WireText("loaded." + sql::QuoteIdentifier(column.name), column.type);
    const bool is_plain = !column.type.is_array && column.type.id != sql::TypeId::kText &&
                          column.type.id != sql::TypeId::kJson && column.type.id != sql::TypeId::kBlob;
    const std::string escaped = fmt::format(
        R"(replace(replace(replace(replace({}, '\', '\\'), chr(9), '\t'), chr(10), '\n'), chr(13), '\r'))", text);
    fields.push_back(fmt::format(R"(coalesce({}, '\N'))", is_plain ? text : escaped));
  }
  return fmt::format("SELECT concat({}, chr(10)) FROM ({}) AS loaded", fmt::join(fields, ", chr(9), "), query);
}

}  // namespace

sql::Batch ServerDestination::Run(const std::string& statement) { return server_.Query(statement); }

uint64_t ServerDestination::Insert(const std::string& target, const std::string& query) {
  const auto lines = session_.Execute(session_.Split(CopyLines(session_, query)).at(0), {});
  uint64_t rows = 0;
  sql::Batch batch;
  std::string piece;
  server_.Query("COPY " + target + " FROM STDIN", [&]() -> std::string_view {
    piece.clear();
    if (!lines->Next(batch)) return piece;
    rows += batch.RowCount();
    for (const sql::Value& line : batch.values) piece += line.As<std::string>();
    return piece;
  });
  return rows;
}

}  // namespace fulmar::cli
