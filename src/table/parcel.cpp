#include "table/parcel.h"

#include <crc32c/crc32c.h>

#include <algorithm>

#include "base/byte_codec.h"
#include "catalog/change_codec.h"
#include "catalog/tablet_files.h"
#include "catalog/zone.h"
#include "format/decode_rows.h"
#include "format/tablet_reader.h"
#include "table/check.h"
#include "table/tables.h"
#include "table/transaction.h"

namespace fulmar::table {
namespace {

using catalog::TableDefinition;

constexpr uint64_t kParcelVersion = 1;
constexpr size_t kRowsAtOnce = 64 * format::kBlockRows;

template <typename Kind>
Kind DecodeAs(std::string_view bytes) {
  std::optional<Kind> decoded = catalog::DecodeChangeAs<Kind>(bytes);
  if (!decoded) throw Error(sqlstate::kCorruptData, "the description of a table or a tablet is damaged");
  return std::move(*decoded);
}

std::string_view CheckedContents(std::string_view parcel) {
  uint32_t checksum = 0;
  const std::string_view contents = parcel.substr(0, parcel.size() - std::min(parcel.size(), sizeof(checksum)));
  parcel.copy(reinterpret_cast<char*>(&checksum), sizeof(checksum), contents.size());
  if (checksum != crc32c::Crc32c(contents)) throw Error(sqlstate::kCorruptData, "a tablet was damaged on its way");
  return contents;
}

void RequireSameShape(const TableDefinition& made_for, const TableDefinition& table) {
  const auto is_same = [](const catalog::ColumnDefinition& left, const catalog::ColumnDefinition& right) {
    return left.id == right.id && left.name == right.name && left.sql_type == right.sql_type;
  };
  if (std::ranges::equal(made_for.columns, table.columns, is_same) && made_for.partition_by == table.partition_by &&
      made_for.sorted_by == table.sorted_by && made_for.primary_key == table.primary_key) {
    return;
  }
  throw Error(sqlstate::kConflict, "the table {} has changed since the tablets were made for it", table.name);
}

void RequireAllColumns(const catalog::TabletRecord& record, const TableDefinition& table) {
  if (record.partition.size() != table.partition_by.size()) {
    throw Error(sqlstate::kCorruptData, "a tablet lacks its partition");
  }
  for (const catalog::ColumnDefinition& column : table.columns) {
    const format::ColumnSummary* summary = catalog::FindSummary(record.summary, column.id);
    if (summary == nullptr) throw Error(sqlstate::kCorruptData, R"(a tablet lacks the column "{}")", column.name);
    if (column.not_null && summary->null_count > 0) {
      throw Error(sqlstate::kNotNullViolation, R"(a tablet has NULLs in the NOT NULL column "{}")", column.name);
    }
  }
}

// Only the table itself knows which of its rows these replace.
void WriteLiveRows(Transaction& transaction, const TableDefinition& table, const format::TabletReader& reader,
                   const catalog::RowSet& dead) {
  for (size_t first = 0; first < reader.Rows(); first += kRowsAtOnce) {
    std::vector<uint32_t> rows;
    for (size_t row = first; row < std::min(first + kRowsAtOnce, reader.Rows()); ++row) {
      if (!dead.Contains(row)) rows.push_back(row);
    }
    if (rows.empty()) continue;
    std::vector<format::Column> columns;
    for (const catalog::ColumnDefinition& column : table.columns) {
      DecodeRows(reader.Column(column.id, column.backfill), rows, columns.emplace_back(column.backfill.EmptyCopy()));
    }
    transaction.Write(table.id, std::move(columns));
  }
}

}  // namespace

std::string DescribeTable(const TableDefinition& table) {
  TableDefinition shape = table;
  // A stream's settings may hold a password.
  shape.streams.clear();
  shape.is_resident = false;
  return catalog::EncodeChange(shape);
}

void CreateLike(Tables& tables, std::string_view description) {
  Transaction transaction(tables);
  transaction.CreateTable(DecodeAs<TableDefinition>(description));
  transaction.Commit();
}

void PackTablets(Tables& tables, const std::string& schema, const std::string& name,
                 const std::function<void(std::string_view)>& take) {
  const catalog::TableId id = tables.Latest()->FindTable(schema, name)->Definition().id;
  tables.Flush(id);
  const Transaction transaction(tables);
  const catalog::Snapshot::Table table = transaction.Current()->FindTable(id);
  const std::string description = DescribeTable(table->Definition());
  catalog::TabletPosition position = 0;
  transaction.VisitTablets(id, [&](const catalog::TabletRecord& record) {
    std::string parcel;
    PutNumber(kParcelVersion, parcel);
    PutBytes(description, parcel);
    PutBytes(catalog::EncodeChange(catalog::TabletAdded{id, record}), parcel);
    PutBytes(table->Dead(position++).Encode(), parcel);
    PutBytes(tables.Catalog().Files().Store().Read(record.file).view, parcel);
    const uint32_t checksum = crc32c::Crc32c(parcel);
    take(parcel.append(reinterpret_cast<const char*>(&checksum), sizeof(checksum)));
  });
}

void UnpackTablet(Transaction& transaction, const TableDefinition& table, std::string_view parcel) {
  ByteReader fields(CheckedContents(parcel));
  if (const uint64_t version = fields.Number(); version > kParcelVersion) {
    throw Error(sqlstate::kUnsupported, "a tablet came in version {} of its parcel, from a newer release", version);
  }
  RequireSameShape(DecodeAs<TableDefinition>(fields.Bytes()), table);
  catalog::TabletRecord record = DecodeAs<catalog::TabletAdded>(fields.Bytes()).tablet;
  const catalog::RowSet dead = catalog::RowSet::Decode(fields.Bytes());
  const SharedBytes bytes = SharedBytes::Own(std::string(fields.Bytes()));
  RequireAllColumns(record, table);
  CheckTablet(bytes, table, record);

  if (!table.primary_key.empty()) return WriteLiveRows(transaction, table, {record.file, bytes}, dead);
  transaction.AddTablets(table.id, {transaction.StoreTablet(table.id, {std::string(bytes.view), record.summary},
                                                            std::move(record.partition))});
}

}  // namespace fulmar::table
