#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sql/client_copy.h"

namespace fulmar::server::postgres {

// How data in COPY's binary format starts.
inline constexpr std::string_view kBinaryCopySignature{"PGCOPY\n\xff\r\n\0", 11};

// Writes rows as the data of a COPY TO STDOUT.
class CopyEncoder {
 public:
  CopyEncoder(sql::ClientCopy copy, std::vector<sql::Column> columns);

  // Either of these two may be empty.
  std::string Header() const;
  std::string Trailer() const;

  void AppendRow(std::span<const sql::Value> row, std::string& out);

 private:
  void AppendField(std::string_view text, bool force_quote, std::string& out) const;
  void AppendEscaped(std::string_view text, std::string& out) const;
  void AppendQuoted(std::string_view text, std::string& out) const;

  sql::ClientCopy copy_;
  std::vector<sql::Column> columns_;
  std::vector<bool> force_quote_;
  std::string text_;  // Scratch space.
};

}  // namespace fulmar::server::postgres
