#pragma once

#include <compare>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/commit.h"
#include "catalog/shared_list.h"
#include "catalog/table_snapshot.h"

namespace fulmar::catalog {

class TabletFile;

// The schema that a new database has.
inline constexpr std::string_view kDefaultSchema = "public";

// A schema, and a table or view in it, which compare as SQL identifiers do. It borrows both texts.
struct FullName {
  std::weak_ordering operator<=>(const FullName& other) const;
  bool operator==(const FullName& other) const { return std::is_eq(*this <=> other); }

  std::string_view schema;
  std::string_view name;
};

// Every schema, table and view at one moment. Immutable and thread-safe. Names are compared without regard to ASCII
// case, and a table and a view of one schema never share a name.
class Snapshot {
 public:
  using Schema = std::shared_ptr<const SchemaDefinition>;
  using Table = std::shared_ptr<const TableSnapshot>;
  using View = std::shared_ptr<const ViewDefinition>;
  using FileFinder = std::function<std::shared_ptr<TabletFile>(const std::string& name)>;

  Snapshot() = default;
  Snapshot(CommitNumber number, std::vector<Schema> schemas, std::vector<Table> tables, std::vector<View> views);

  // The last commit that it includes.
  CommitNumber Number() const { return number_; }
  // The last record of the write-ahead log that it includes.
  LogSequence Sequence() const { return sequence_; }
  JournalPosition Position() const { return number_ + sequence_; }
  // Changes whenever a schema, table or view is created, altered or dropped. Only for committed snapshots.
  uint64_t DefinitionsVersion() const { return definitions_version_; }

  // In order of name.
  std::span<const Schema> Schemas() const { return schemas_; }
  std::vector<Table> Tables() const;
  std::vector<Table> Tables(std::string_view schema) const;
  std::span<const View> Views(std::string_view schema) const;

  // For those who follow the committed snapshots, and must not visit every table each time. The second gives the
  // tables that were made or changed after the snapshot that had `revision`, and some others. Zero gives all.
  uint64_t Revision() const { return tables_.Revision(); }
  std::vector<Table> TablesChangedSince(uint64_t revision) const { return tables_.PutSince(revision); }

  // Null when there is none.
  Schema FindSchema(std::string_view name) const;
  Table FindTable(std::string_view schema, std::string_view name) const;
  View FindView(std::string_view schema, std::string_view name) const;
  Table FindTable(TableId id) const;
  View FindView(ObjectId id) const;
  // For one that exists. Unlike a copy of the pointer, this writes to nothing that threads share.
  const Table& TableOf(TableId id) const { return *tables_.Find(id); }

  // This snapshot with `changes` made. Throws when one of them takes a name that is in use, is about something that
  // does not exist, or drops a schema that is not empty.
  Snapshot With(std::span<const Change> changes, CommitNumber number, const FileFinder& find_file) const;
  // This snapshot with other rows in some of its tables.
  Snapshot WithTables(std::span<const Table> tables, LogSequence sequence) const;

 private:
  using Definition = std::shared_ptr<const TableDefinition>;
  struct ById {
    TableId operator()(const Table& table) const { return table->Definition().id; }
  };
  struct ByName {
    FullName operator()(const Definition& table) const { return {table->schema, table->name}; }
  };

  void Put(Table table);
  // Returns null when there is none.
  Table TakeTable(TableId id);
  void Apply(const SchemaDefinition& schema);
  void Apply(const TableDefinition& table);
  void Apply(const ViewDefinition& view);
  void Apply(const ObjectDropped& drop);
  // Applies the leading changes that are of one kind and about one table, and returns their number.
  template <typename Kind>
  size_t ChangeRows(std::span<const Change> changes, bool only_moves_rows, const FileFinder& find_file);
  void RequireFreeName(const std::string& schema, const std::string& name) const;

  CommitNumber number_ = 0;
  LogSequence sequence_ = 0;
  uint64_t definitions_version_ = 0;
  std::vector<Schema> schemas_;
  SharedList<Table, ById> tables_;
  SharedList<Definition, ByName> table_names_;
  std::vector<View> views_;
};

}  // namespace fulmar::catalog
