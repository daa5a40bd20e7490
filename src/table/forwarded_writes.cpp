#include "table/forwarded_writes.h"

#include "base/struct_codec.h"

namespace fulmar::table {
namespace {

// All that decides whether rows still fit their table.
struct ColumnShape {
  bool operator==(const ColumnShape&) const = default;

  format::ColumnId id = 0;
  bool not_null = false;
  catalog::MergeRule::Function merge = {};
};

struct Forwarded {
  std::string table_name;
  std::vector<ColumnShape> columns;
  bool is_blind = false;
  // A record of the log, with one edit.
  std::string edit;
  std::vector<std::string> expected_marks;
};

std::vector<ColumnShape> ShapeOf(const catalog::TableDefinition& table) {
  std::vector<ColumnShape> shape;
  shape.reserve(table.columns.size());
  for (const auto& column : table.columns) shape.push_back({column.id, column.not_null, column.merge.function});
  return shape;
}

// Writes that share the table's own definition can be joined.
std::shared_ptr<const catalog::TableDefinition> DefinitionFor(const Forwarded& write, catalog::TableId id,
                                                              const catalog::Snapshot& latest) {
  const catalog::Snapshot::Table table = latest.FindTable(id);
  if (table && ShapeOf(table->Definition()) == write.columns) return table->SharedDefinition();
  catalog::TableDefinition outline{.id = id, .name = write.table_name};
  for (const ColumnShape& column : write.columns) {
    outline.columns.push_back({.id = column.id, .not_null = column.not_null, .merge = {column.merge}});
  }
  return std::make_shared<const catalog::TableDefinition>(std::move(outline));
}

}  // namespace

std::string EncodeWrites(std::vector<TableWrite> writes) {
  std::vector<Forwarded> all;
  for (TableWrite& write : writes) {
    const catalog::TableDefinition& table = *write.definition;
    Forwarded& sent = all.emplace_back(table.name, ShapeOf(table), write.is_blind, StartRecord(0));
    TableEdit edit{.table = table.id, .deleted = std::move(write.deletions), .rows = std::move(write.rows)};
    for (size_t column = 0; column < edit.rows.size(); ++column) edit.column_ids.push_back(table.columns[column].id);
    for (MarkUpdate& update : write.marks) {
      edit.marks.push_back(std::move(update.mark));
      sent.expected_marks.push_back(std::move(update.expected));
    }
    AddEdit(edit, sent.edit);
  }
  return EncodeFields(all);
}

std::vector<TableWrite> DecodeWrites(std::string_view bytes, const catalog::Snapshot& latest) {
  std::vector<TableWrite> writes;
  for (const Forwarded& sent : DecodeFields<std::vector<Forwarded>>(bytes)) {
    TableEdit edit = std::move(DecodeRecord(sent.edit).edits.at(0));
    TableWrite& write = writes.emplace_back(DefinitionFor(sent, edit.table, latest), sent.is_blind,
                                            std::move(edit.deleted), std::move(edit.rows));
    for (size_t mark = 0; mark < edit.marks.size(); ++mark) {
      write.marks.push_back({std::move(edit.marks[mark]), sent.expected_marks.at(mark)});
    }
  }
  return writes;
}

}  // namespace fulmar::table
