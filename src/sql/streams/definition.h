#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "catalog/snapshot.h"

// What is stored about a stream: its definition, which is part of its table's, and its progress, which is a mark of
// that table. Each Decode throws for a version that is newer than this program's.
namespace fulmar::sql {

// By name, in lower case.
using Properties = std::map<std::string, std::string>;

struct StreamDefinition {
  static StreamDefinition Decode(const std::string& stored);
  std::string Encode() const;

  std::string name;
  // Random. The first lasts for the stream's life, and the second until it is altered.
  std::string id;
  std::string revision;
  // Goes up when the offsets are to be forgotten.
  uint64_t rewinds = 0;
  bool is_paused = false;
  Properties options;
  // The columns of a message as the user wrote them, or else empty and the names that the table's had at the time.
  std::string columns_sql;
  std::vector<std::string> table_columns;
  // Empty when there is none.
  std::string select_sql;
  std::string error_schema;
  std::string error_table;
  // Those of the session that defined it, which give the SELECT its meaning.
  Properties session_settings;
};

// By partition.
using Offsets = std::map<int32_t, int64_t>;

struct TopicPosition {
  bool operator==(const TopicPosition&) const = default;

  std::string topic_id;
  // Of the next message to read. Empty until the stream has chosen where to start.
  Offsets offsets;
};

struct StreamProgress {
  // Leaves out what `stored` holds about an earlier stream of the same name, or from before a rewind.
  static StreamProgress Decode(const std::string& stored, const StreamDefinition& stream);
  std::string Encode(const StreamDefinition& stream) const;

  TopicPosition position;
  uint64_t messages = 0;
  uint64_t rows = 0;
  uint64_t errors = 0;
  uint64_t tombstones = 0;
};

struct StreamKey {
  auto operator<=>(const StreamKey&) const = default;

  std::string ProgressMark() const { return "stream:" + name; }

  catalog::TableId table = 0;
  // In lower case, as in TableDefinition::streams.
  std::string name;
};

// Each stream's stored definition.
std::map<StreamKey, std::string> StoredStreams(const catalog::Snapshot& snapshot);

// The mark that is set along with any change to this definition. A batch commits only while it is not.
inline std::string RetirementMark(const StreamDefinition& stream) { return "stream-retired:" + stream.revision; }

}  // namespace fulmar::sql
