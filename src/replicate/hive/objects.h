#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "replicate/hive/value.h"

// What a metastore holds. Each is its Thrift struct whole, with names for the fields that Fulmar reads.
namespace fulmar::replicate::hive {

// The value of a partition key that is NULL or empty.
inline constexpr std::string_view kDefaultPartition = "__HIVE_DEFAULT_PARTITION__";

// Neither part holds a dot, and both are in lower case.
struct TableName {
  std::string database;
  std::string table;  // Empty for the database itself.

  // From and to the form of Job::table.
  static TableName Parse(std::string_view text);
  std::string ToString() const;
};

struct Column {
  std::string name;
  std::string type;  // As Hive spells it, such as "decimal(10,2)" or "array<string>".

  bool operator==(const Column&) const = default;
};

// Where the rows of a table or partition are, and their format.
struct Storage {
  enum Field : Value::FieldId { kColumns = 1, kLocation = 2, kInputFormat = 3, kSerde = 7, kSkew = 11 };
  enum SerdeField : Value::FieldId { kLibrary = 2, kSerdeParameters = 3 };

  const Value& value;

  std::vector<Column> Columns() const;
  // A URL that is not to be decoded. Empty for a view.
  const std::string& Location() const { return value[kLocation].Text(); }
  const std::string& InputFormat() const { return value[kInputFormat].Text(); }
  const std::string& SerdeLibrary() const { return value[kSerde][kLibrary].Text(); }
  TextMap SerdeParameters() const { return value[kSerde][kSerdeParameters].ToTextMap(); }
};

struct Database {
  enum Field : Value::FieldId { kName = 1, kLocation = 3, kParameters = 4, kManagedLocation = 10 };

  Value value;

  TextMap Parameters() const { return value[kParameters].ToTextMap(); }
};

struct Table {
  enum Field : Value::FieldId {
    kName = 1,
    kDatabase = 2,
    kCreated = 4,
    kStorage = 7,
    kKeys = 8,
    kParameters = 9,
    kType = 12,
    kId = 25,
  };

  Value value;

  TableName Name() const { return {value[kDatabase].Text(), value[kName].Text()}; }
  Storage Stored() const { return {value[kStorage]}; }
  std::vector<Column> PartitionKeys() const;
  TextMap Parameters() const { return value[kParameters].ToTextMap(); }
  bool IsPartitioned() const { return !value[kKeys].Items().empty(); }
  bool IsView() const { return value[kType].Text() == "VIRTUAL_VIEW"; }
  // Whether the metastore deletes the files when the table or a partition is dropped.
  bool OwnsFiles() const;
  // It outlasts a rename, and tells the table from an earlier one of its name; before Hive 4, only if they were made
  // in different seconds.
  std::string Identity() const;
  // Why a copy of its folders would not be a copy of the table, as in "it is transactional". Otherwise nothing.
  std::optional<std::string> WhyUnsupported() const;
};

struct Partition {
  enum Field : Value::FieldId { kValues = 1, kStorage = 6, kParameters = 7 };

  Value value;

  // One for each key, with nothing escaped.
  std::vector<std::string> Values() const { return value[kValues].Texts(); }
  Storage Stored() const { return {value[kStorage]}; }
  TextMap Parameters() const { return value[kParameters].ToTextMap(); }
};

// As the metastore names a partition, such as "day=2026-01-02/hour=12%3A30". This is the form of Job::part.
std::string PartitionName(std::span<const Column> keys, std::span<const std::string> values);

}  // namespace fulmar::replicate::hive
