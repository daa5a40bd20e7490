#include "ingest/kafka/topic_inspector.h"

#include <span>
#include <utility>

namespace fulmar::ingest::kafka {
namespace {

constexpr int kRequestMilliseconds = 15'000;
constexpr std::chrono::milliseconds kLastAnswerWait{500};

}  // namespace

TopicInspector::TopicInspector(const sql::StreamOptions& options, std::stop_token stop)
    : client_(options.client), topic_(options.topic), stop_(std::move(stop)) {}

// librdkafka 2.14 follows a null pointer if a client begins to close just as it parses the description of a topic.
TopicInspector::~TopicInspector() {
  const auto deadline = std::chrono::steady_clock::now() + kLastAnswerWait;
  while (awaits_answer_ && std::chrono::steady_clock::now() < deadline) {
    const Event event(rd_kafka_queue_poll(client_.Events(), static_cast<int>(kWaitSlice.count())));
    awaits_answer_ = !event || rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_ERROR;
  }
}

TopicShape TopicInspector::Describe() {
  const char* name = topic_.c_str();
  const Owned<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> names(
      rd_kafka_TopicCollection_of_topic_names(&name, 1));
  rd_kafka_DescribeTopics(client_.Handle(), names.get(), NewRequest(RD_KAFKA_ADMIN_OP_DESCRIBETOPICS).get(),
                          client_.Events());
  const Event answer = Answer();
  size_t count = 0;
  const auto** topics =
      rd_kafka_DescribeTopics_result_topics(rd_kafka_event_DescribeTopics_result(answer.get()), &count);
  if (count != 1) throw Failure("the broker did not describe it");
  if (const rd_kafka_error_t* error = rd_kafka_TopicDescription_error(topics[0])) {
    throw Failure(rd_kafka_error_string(error));
  }
  rd_kafka_TopicDescription_partitions(topics[0], &count);
  if (count == 0) throw Failure("it has no partitions");
  const rd_kafka_Uuid_t* id = rd_kafka_TopicDescription_topic_id(topics[0]);
  return {.id = fmt::format("{:016x}{:016x}", static_cast<uint64_t>(rd_kafka_Uuid_most_significant_bits(id)),
                            static_cast<uint64_t>(rd_kafka_Uuid_least_significant_bits(id))),
          .partitions = static_cast<int32_t>(count)};
}

sql::Offsets TopicInspector::Offsets(const TopicShape& shape, sql::TopicEnd end) {
  const Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy> partitions(
      rd_kafka_topic_partition_list_new(shape.partitions));
  for (int32_t partition = 0; partition < shape.partitions; ++partition) {
    rd_kafka_topic_partition_list_add(partitions.get(), topic_.c_str(), partition)->offset =
        end == sql::TopicEnd::kEarliest ? RD_KAFKA_OFFSET_SPEC_EARLIEST : RD_KAFKA_OFFSET_SPEC_LATEST;
  }
  const Request request = NewRequest(RD_KAFKA_ADMIN_OP_LISTOFFSETS);
  rd_kafka_AdminOptions_set_isolation_level(request.get(), RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED);
  rd_kafka_ListOffsets(client_.Handle(), partitions.get(), request.get(), client_.Events());
  const Event answer = Answer();
  size_t count = 0;
  const auto** results = rd_kafka_ListOffsets_result_infos(rd_kafka_event_ListOffsets_result(answer.get()), &count);
  sql::Offsets offsets;
  for (const rd_kafka_ListOffsetsResultInfo_t* result : std::span(results, count)) {
    const rd_kafka_topic_partition_t& found = *rd_kafka_ListOffsetsResultInfo_topic_partition(result);
    if (found.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      throw Failure(fmt::format("partition {}: {}", found.partition, rd_kafka_err2str(found.err)));
    }
    if (found.offset >= 0) offsets[found.partition] = found.offset;
  }
  if (std::cmp_not_equal(offsets.size(), shape.partitions)) throw Failure("a partition's offsets are not known yet");
  return offsets;
}

TopicInspector::Request TopicInspector::NewRequest(rd_kafka_admin_op_t kind) const {
  Request request(rd_kafka_AdminOptions_new(client_.Handle(), kind));
  rd_kafka_AdminOptions_set_request_timeout(request.get(), kRequestMilliseconds, nullptr, 0);
  return request;
}

Event TopicInspector::Answer() {
  awaits_answer_ = true;
  while (!stop_.stop_requested()) {
    Event answer = client_.NextAnswer(kWaitSlice);
    if (!answer) continue;
    awaits_answer_ = false;
    if (rd_kafka_event_error(answer.get()) == RD_KAFKA_RESP_ERR_NO_ERROR) return answer;
    throw Failure(rd_kafka_event_error_string(answer.get()));
  }
  throw Error(sqlstate::kCancelled, "the stream is stopping");
}

Error TopicInspector::Failure(std::string_view reason) const {
  return client_.Failure(fmt::format("read topic \"{}\"", topic_), reason);
}

}  // namespace fulmar::ingest::kafka
