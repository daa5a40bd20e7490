#pragma once

#include <librdkafka/rdkafka.h>

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "sql/streams/client_settings.h"

namespace fulmar::ingest::kafka {

template <auto kDestroy>
struct Destroyer {
  template <typename Object>
  void operator()(Object* object) const {
    kDestroy(object);
  }
};

// One of librdkafka's objects. It must not outlive its client.
template <typename Object, auto kDestroy>
using Owned = std::unique_ptr<Object, Destroyer<kDestroy>>;

using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using Queue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;

// The longest that any call waits before it looks whether it should stop.
inline constexpr std::chrono::milliseconds kWaitSlice{50};

// Connections to a cluster, for one thread.
class Client {
 public:
  explicit Client(sql::Properties settings);

  rd_kafka_t* Handle() const { return handle_.get(); }
  rd_kafka_queue_t* Events() const { return events_.get(); }

  // The next answer to a request, or null if none came in time. librdkafka mends a broken connection by itself, so
  // this throws only once no broker is left.
  Event NextAnswer(std::chrono::milliseconds wait);

  // Says that `deed` failed, with what librdkafka last reported about its connections.
  Error Failure(std::string_view deed, std::string_view reason) const;

 private:
  sql::Properties settings_;
  sql::KafkaClient handle_;
  Queue events_;
  std::string last_trouble_;
};

}  // namespace fulmar::ingest::kafka
