#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/files.h"
#include "ingest/load_context.h"

namespace fulmar::ingest {

// Where the table is in a CSV file.
struct CsvLayout {
  std::string delimiter;
  // What lies above the first row of data, in lines, and in rows as DuckDB counts them.
  uint64_t lines_above = 0;
  uint64_t rows_above = 0;
  // One for each field, and empty where the file gives none.
  std::vector<std::string> names;
  // Whether a space follows each delimiter.
  bool has_spaces = false;
};

// Works from the flags and the file's first rows, and throws rather than guess. DuckDB's own sniffer would drop rows
// without a word where the number of fields changes.
CsvLayout FindCsvLayout(const LoadContext& context, const InputFile& file);

// A call of read_csv that guesses nothing, with `count` columns of text named c0, c1 and so on.
std::string ReadCsv(const std::string& paths, const std::string& delimiter, size_t count, uint64_t skipped_rows,
                    std::string_view more_options);

// A line of nothing but these characters is no record.
inline std::string_view BlanksBeside(std::string_view delimiter) {
  if (delimiter == " ") return "\t";
  return delimiter == "\t" ? " " : " \t";
}

}  // namespace fulmar::ingest
