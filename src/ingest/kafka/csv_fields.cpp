#include "ingest/kafka/csv_fields.h"

#include <arrow/csv/options.h>
#include <arrow/csv/parser.h>
#include <arrow/memory_pool.h>

#include <algorithm>
#include <new>
#include <string>

namespace fulmar::ingest::kafka {
namespace {

std::span<const std::string_view> CopyFields(const arrow::csv::BlockParser& parser, std::string_view null_text,
                                             std::pmr::polymorphic_allocator<> memory) {
  auto* fields = memory.allocate_object<std::string_view>(parser.num_cols());
  // One more byte, so that an empty field has an address too.
  char* next = memory.allocate_object<char>(parser.num_bytes() + 1);
  size_t count = 0;
  const arrow::Status visited = parser.VisitLastRow([&](const uint8_t* bytes, uint32_t size, bool is_quoted) {
    const std::string_view field(next, size);
    next = std::copy_n(bytes, size, next);
    std::construct_at(fields + count++, !is_quoted && field == null_text ? std::string_view() : field);
    return arrow::Status::OK();
  });
  return {fields, visited.ok() ? count : 0};
}

}  // namespace

void SplitCsvFields(std::span<sql::Message> messages, const sql::StreamOptions& options,
                    std::pmr::monotonic_buffer_resource& memory) {
  arrow::csv::ParseOptions dialect;
  dialect.delimiter = options.delimiter;
  dialect.quote_char = options.quote;
  dialect.newlines_in_values = true;
  std::string line;
  for (sql::Message& message : messages) {
    if (message.IsBlank()) continue;
    // The parser stops at the end of the first record, and leaves one that has no end.
    line.assign(message.value).push_back('\n');
    arrow::csv::BlockParser parser(arrow::system_memory_pool(), dialect, /*num_cols=*/-1, /*first_row=*/-1,
                                   /*max_num_rows=*/1);
    uint32_t parsed_bytes = 0;
    const size_t start = line.find_first_not_of("\r\n");
    const arrow::Status status = parser.Parse(std::string_view(line).substr(start), &parsed_bytes);
    if (status.IsOutOfMemory()) throw std::bad_alloc();
    if (!status.ok() || parser.num_rows() == 0) {
      message.fault = "a quote is not closed";
    } else if (line.find_first_not_of(" \t\r\n", start + parsed_bytes) != std::string::npos) {
      message.fault = "the message has more than one record";
    } else {
      message.fields = CopyFields(parser, options.null_text, &memory);
    }
  }
}

}  // namespace fulmar::ingest::kafka
