#include "ingest/kafka/client.h"

#include <utility>

namespace fulmar::ingest::kafka {

Client::Client(sql::Properties settings)
    : settings_(std::move(settings)),
      handle_(sql::OpenKafkaClient(settings_)),
      events_(rd_kafka_queue_get_main(handle_.get())) {}

Event Client::NextAnswer(std::chrono::milliseconds wait) {
  while (Event event{rd_kafka_queue_poll(events_.get(), static_cast<int>(wait.count()))}) {
    if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_ERROR) {
      if (rd_kafka_event_error(event.get()) == RD_KAFKA_RESP_ERR_NO_ERROR) last_trouble_.clear();
      return event;
    }
    const char* reason = rd_kafka_event_error_string(event.get());
    if (rd_kafka_event_error(event.get()) == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN ||
        rd_kafka_event_error_is_fatal(event.get()) != 0) {
      throw Failure("reach Kafka", reason);
    }
    last_trouble_ = reason;
    wait = {};
  }
  return nullptr;
}

Error Client::Failure(std::string_view deed, std::string_view reason) const {
  const std::string cause = last_trouble_.empty() ? std::string(reason) : fmt::format("{} ({})", reason, last_trouble_);
  return {sqlstate::kConnectionFailure, "can't {}: {}", deed, sql::WithoutSecrets(cause, settings_)};
}

}  // namespace fulmar::ingest::kafka
