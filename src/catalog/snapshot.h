#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/commit.h"
#include "catalog/table_snapshot.h"

namespace fulmar::catalog {

class TabletFile;

// The schema that a new database has.
inline constexpr std::string_view kDefaultSchema = "public";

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
  // Changes whenever a schema, table or view is created, altered or dropped. Only for committed snapshots.
  uint64_t DefinitionsVersion() const { return definitions_version_; }

  // In order of name.
  std::span<const Schema> Schemas() const { return schemas_; }
  std::span<const Table> Tables() const { return tables_; }
  std::span<const Table> Tables(std::string_view schema) const;
  std::span<const View> Views(std::string_view schema) const;

  // Null when there is none.
  Schema FindSchema(std::string_view name) const;
  Table FindTable(std::string_view schema, std::string_view name) const;
  View FindView(std::string_view schema, std::string_view name) const;
  Table FindTable(TableId id) const;
  View FindView(ObjectId id) const;

  // This snapshot with `changes` made. Throws when one of them takes a name that is in use, is about something that
  // does not exist, or drops a schema that is not empty.
  Snapshot With(std::span<const Change> changes, CommitNumber number, const FileFinder& find_file) const;
  // This snapshot with other rows in some of its tables.
  Snapshot WithTables(std::span<const Table> tables, LogSequence sequence) const;

 private:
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
  std::vector<Table> tables_;
  std::vector<View> views_;
};

}  // namespace fulmar::catalog
