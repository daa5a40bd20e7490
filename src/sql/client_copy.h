#pragma once

#include <cstdint>
#include <string>
#include <vector>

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
  };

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
