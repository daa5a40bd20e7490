#include "table/log_record.h"

#include "base/byte_codec.h"
#include "format/column_check.h"

namespace fulmar::table {
namespace {

void PutAddresses(std::span<const catalog::RowAddress> addresses, std::string& out) {
  const size_t start = out.size();
  out.resize(start + addresses.size() * 2 * kMostNumberBytes);
  char* end = &out[start];
  for (const catalog::RowAddress address : addresses) end = StoreNumber(address.row, StoreNumber(address.tablet, end));
  out.resize(end - out.data());
}

catalog::RowAddress TakeAddress(ByteReader& reader) { return {reader.Number(), reader.Number()}; }

void PutColumn(const format::Column& column, std::string& out) {
  PutNumber(static_cast<uint64_t>(column.kind), out);
  PutArray(column.values, out);
  PutArray(column.nulls, out);
  PutBytes(column.bytes, out);
  PutNumber(column.children.size(), out);
  for (const format::Column& child : column.children) PutColumn(child, out);
}

format::Column TakeColumn(ByteReader& reader, size_t depth = 0) {
  if (depth == format::kMaxStoredNesting) throw Error(sqlstate::kCorruptData, "a record is nested too deeply");
  format::Column column{static_cast<format::Kind>(reader.Number()), reader.Array<int64_t>(), reader.Array<uint8_t>(),
                        std::string(reader.Bytes())};
  for (uint64_t count = reader.Number(); count > 0; --count) column.children.push_back(TakeColumn(reader, depth + 1));
  return column;
}

TableEdit TakeEdit(ByteReader& reader) {
  TableEdit edit{.table = reader.Number()};
  for (uint64_t count = reader.Number(); count > 0; --count) edit.replaced.push_back(TakeAddress(reader));
  for (uint64_t count = reader.Number(); count > 0; --count) {
    edit.deleted.push_back({edit.table, TakeAddress(reader), catalog::RowSet::Decode(reader.Bytes())});
  }
  edit.first_row = reader.Number();
  edit.column_ids = reader.Array<format::ColumnId>();
  while (edit.rows.size() < edit.column_ids.size()) {
    const format::Column& column = edit.rows.emplace_back(TakeColumn(reader));
    if (!format::IsWellFormed(column) || column.Rows() != edit.rows.front().Rows()) {
      throw Error(sqlstate::kCorruptData, "a record holds a malformed column");
    }
  }
  for (uint64_t count = reader.Number(); count > 0; --count) {
    edit.marks.push_back(
        {edit.table, std::string(reader.Bytes()), std::string(reader.Bytes()), static_cast<int64_t>(reader.Number())});
  }
  return edit;
}

}  // namespace

std::string StartRecord(catalog::CommitNumber after_commit) {
  std::string record;
  PutNumber(after_commit, record);
  return record;
}

void AddEdit(const TableEdit& edit, std::string& record) {
  PutNumber(edit.table, record);
  PutNumber(edit.replaced.size(), record);
  PutAddresses(edit.replaced, record);
  PutNumber(edit.deleted.size(), record);
  for (const catalog::RowsDeleted& deleted : edit.deleted) {
    PutAddresses({&deleted.origin, 1}, record);
    PutBytes(deleted.rows.Encode(), record);
  }
  PutNumber(edit.first_row, record);
  PutArray(edit.column_ids, record);
  for (const format::Column& column : edit.rows) PutColumn(column, record);
  PutNumber(edit.marks.size(), record);
  for (const catalog::Mark& mark : edit.marks) {
    PutBytes(mark.name, record);
    PutBytes(mark.value, record);
    PutNumber(static_cast<uint64_t>(mark.expires), record);
  }
}

LogRecord DecodeRecord(std::string_view record) {
  ByteReader reader(record);
  LogRecord decoded{.after_commit = reader.Number()};
  while (!reader.AtEnd()) decoded.edits.push_back(TakeEdit(reader));
  return decoded;
}

}  // namespace fulmar::table
