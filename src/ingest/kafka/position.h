#pragma once

#include <string>

#include "sql/streams/options.h"

namespace fulmar::ingest::kafka {

// What a topic holds. Both have all its partitions.
struct TopicExtent {
  std::string id;
  sql::Offsets earliest;
  sql::Offsets latest;
};

struct Resumption {
  sql::TopicPosition position;
  // Says what was reset, and why. Empty if nothing was.
  std::string loss;
};

// Where to read on from, in every partition. Throws if the topic no longer has the stored position, unless the options
// say where to go then.
Resumption Resume(const sql::TopicPosition& stored, const TopicExtent& topic, const sql::StreamOptions& options);

}  // namespace fulmar::ingest::kafka
