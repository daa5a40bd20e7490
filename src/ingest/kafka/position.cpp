#include "ingest/kafka/position.h"

#include "base/error.h"

namespace fulmar::ingest::kafka {
namespace {

const sql::Offsets& OffsetsAt(const TopicExtent& topic, sql::TopicEnd end) {
  return end == sql::TopicEnd::kEarliest ? topic.earliest : topic.latest;
}

// Notes the loss, and returns where to go on.
sql::TopicEnd Lose(const std::string& what, const sql::StreamOptions& options, Resumption& resumption) {
  if (!options.reset) {
    throw Error(sqlstate::kWrongState, "{}; to go on, set auto.offset.reset or use ALTER STREAM ... RESET OFFSETS",
                what);
  }
  if (resumption.loss.empty()) {
    resumption.loss = fmt::format("{}; went on from the {} offset, as auto.offset.reset says", what,
                                  *options.reset == sql::TopicEnd::kEarliest ? "earliest" : "latest");
  }
  return *options.reset;
}

}  // namespace

Resumption Resume(const sql::TopicPosition& stored, const TopicExtent& topic, const sql::StreamOptions& options) {
  if (stored.offsets.empty()) return {.position = {topic.id, OffsetsAt(topic, options.start)}};
  Resumption resumption{.position = stored};
  if (stored.topic_id != topic.id) {
    const std::string what = fmt::format("topic \"{}\" has been recreated, or is on another cluster", options.topic);
    resumption.position = {topic.id, OffsetsAt(topic, Lose(what, options, resumption))};
    return resumption;
  }
  // A broker's view can be behind. A topic never loses partitions.
  if (stored.offsets.size() > topic.earliest.size()) {
    throw Error(sqlstate::kWrongState, "topic \"{}\" has fewer partitions than it had", options.topic);
  }
  for (const auto& [partition, earliest] : topic.earliest) {
    // A new partition is read from its very start.
    int64_t& next = resumption.position.offsets[partition];
    const int64_t latest = topic.latest.at(partition);
    if (next >= earliest && next <= latest) continue;
    const std::string what =
        fmt::format(R"(offset {} of partition {} of topic "{}" {}: the partition has offsets {} to {})", next,
                    partition, options.topic, next < earliest ? "has expired" : "is past the end", earliest, latest);
    next = OffsetsAt(topic, Lose(what, options, resumption)).at(partition);
  }
  return resumption;
}

}  // namespace fulmar::ingest::kafka
