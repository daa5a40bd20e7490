#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "sql/streams/definition.h"

struct rd_kafka_s;

// librdkafka's settings, as users may give them. No error here holds a secret.
namespace fulmar::sql {

// The one name that is kept for a setting that has several.
std::string PreferredName(const std::string& option);
bool IsSecretSetting(std::string_view name);
// Whether the value is a path that librdkafka would read.
bool NamesFile(std::string_view name, std::string_view value);

// A message from librdkafka or a broker, made fit to show.
std::string WithoutSecrets(std::string message, const Properties& settings);

struct DestroyKafkaClient {
  void operator()(rd_kafka_s* client) const;
};
using KafkaClient = std::unique_ptr<rd_kafka_s, DestroyKafkaClient>;

// A consumer that is in no group, stores no offsets, reads only committed messages and marks the end of each partition.
// Its errors are events on its main queue, which the caller must serve. It starts to connect at once.
KafkaClient OpenKafkaClient(const Properties& settings);

// Throws what OpenKafkaClient would, but connects to nothing.
void CheckClientSettings(Properties settings);

}  // namespace fulmar::sql
