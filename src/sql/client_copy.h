#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "sql/value.h"

namespace fulmar::sql {

// A COPY whose data the client sends or receives, with PostgreSQL's options and their defaults filled in.
struct ClientCopy {
  enum class Direction : uint8_t { kIn, kOut };
  enum class Format : uint8_t { kText, kCsv, kBinary };

  // The columns that a FORCE option names.
  struct ColumnSet {
    bool all = false;
    std::vector<std::string> names;

    bool Contains(const std::string& name) const;
    // Throws if it names a column that is not among these.
    void CheckAgainst(const std::vector<Column>& columns) const;
  };

  static constexpr size_t kMaxRowBytes = size_t{16} << 20;

  // Says where in the data `error` was met. `column` is empty for an error about the whole line.
  Error ErrorAt(uint64_t line, std::string_view column, const Error& error) const;

  Direction direction = Direction::kIn;
  Format format = Format::kText;
  std::string table;  // For messages. Empty when a query is copied.
  bool header = false;
  char delimiter = '\t';
  char quote = '"';
  char escape = '"';
  std::string null = "\\N";
  ColumnSet force_quote;
  ColumnSet force_not_null;
};

}  // namespace fulmar::sql
