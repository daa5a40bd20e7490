#include "server/postgres/copy_out.h"

#include <algorithm>
#include <utility>

#include "server/postgres/binary_format.h"
#include "server/postgres/text_format.h"
#include "server/postgres/wire.h"

namespace fulmar::server::postgres {

using Format = sql::ClientCopy::Format;

CopyEncoder::CopyEncoder(sql::ClientCopy copy, std::vector<sql::Column> columns)
    : copy_(std::move(copy)), columns_(std::move(columns)) {
  for (const sql::Column& column : columns_) force_quote_.push_back(copy_.force_quote.Contains(column.name));
}

std::string CopyEncoder::Header() const {
  std::string out;
  if (copy_.format == Format::kBinary) {
    out = kBinaryCopySignature;
    Append<int32_t>(0, out);  // Flags.
    Append<int32_t>(0, out);  // The length of the header's extension.
  } else if (copy_.header) {
    for (const sql::Column& column : columns_) {
      AppendField(column.name, /*force_quote=*/false, out);
      out += copy_.delimiter;
    }
    out.back() = '\n';
  }
  return out;
}

std::string CopyEncoder::Trailer() const { return copy_.format == Format::kBinary ? "\xff\xff" : ""; }

void CopyEncoder::AppendRow(std::span<const sql::Value> row, std::string& out) {
  if (copy_.format == Format::kBinary) {
    Append<uint16_t>(row.size(), out);
    for (size_t i = 0; i < row.size(); ++i) AppendBinaryField(row[i], columns_[i].type, out);
    return;
  }
  for (size_t i = 0; i < row.size(); ++i) {
    if (row[i].IsNull()) {
      out += copy_.null;
    } else {
      text_.clear();
      AppendText(row[i], columns_[i].type, text_);
      AppendField(text_, force_quote_[i], out);
    }
    out += copy_.delimiter;
  }
  out.back() = '\n';
}

void CopyEncoder::AppendField(std::string_view text, bool force_quote, std::string& out) const {
  if (copy_.format == Format::kText) return AppendEscaped(text, out);
  const auto is_special = [&](char c) { return c == copy_.delimiter || c == copy_.quote || c == '\n' || c == '\r'; };
  if (force_quote || text == copy_.null || text == "\\." || std::ranges::any_of(text, is_special)) {
    return AppendQuoted(text, out);
  }
  out += text;
}

void CopyEncoder::AppendEscaped(std::string_view text, std::string& out) const {
  for (const char c : text) {
    if (c >= '\b' && c <= '\r') {
      out += '\\';
      out += "btnvfr"[c - '\b'];
      continue;
    }
    if (c == '\\' || c == copy_.delimiter) out += '\\';
    out += c;
  }
}

void CopyEncoder::AppendQuoted(std::string_view text, std::string& out) const {
  out += copy_.quote;
  for (const char c : text) {
    if (c == copy_.quote || c == copy_.escape) out += copy_.escape;
    out += c;
  }
  out += copy_.quote;
}

}  // namespace fulmar::server::postgres
