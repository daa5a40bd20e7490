#include "sql/streams/client_settings.h"

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <duckdb/common/string_util.hpp>
#include <utility>

#include "base/error.h"
#include "sql/load/spelling.h"

namespace fulmar::sql {
namespace {

using Pair = std::pair<const char*, const char*>;

constexpr const char* kServers = "bootstrap.servers";

constexpr std::array kAliases = std::to_array<Pair>({
    {"brokers", kServers},
    {"metadata.broker.list", kServers},
    {"sasl.mechanisms", "sasl.mechanism"},
    {"fetch.message.max.bytes", "max.partition.fetch.bytes"},
});

// Users may change these. librdkafka's own values queue far more, and let a full queue idle for a second.
constexpr std::array kDefaults = std::to_array<Pair>({
    {"client.id", "fulmar"},
    {"check.crcs", "true"},
    {"queued.max.messages.kbytes", "8192"},
    {"queued.min.messages", "50000"},
    {"fetch.queue.backoff.ms", "10"},
    {"fetch.wait.max.ms", "100"},
});

constexpr std::array kFixed = std::to_array<Pair>({
    {"isolation.level", "read_committed"},
    {"enable.partition.eof", "true"},
    {"enable.auto.commit", "false"},
    {"auto.commit.enable", "false"},
    {"enable.auto.offset.store", "false"},
    {"auto.offset.reset", "error"},
    {"allow.auto.create.topics", "false"},
    {"enable.metrics.push", "false"},
    // Any other value runs a shell command, with the principal in it.
    {"sasl.kerberos.min.time.before.relogin", "0"},
});

constexpr const char* kRunsCode = "it would run a command or load a library";
constexpr const char* kKeepsOffsets = "a stream keeps its offsets with its rows, and joins no consumer group";

// How the name starts, and why that is refused.
constexpr std::array kRefusals = std::to_array<Pair>({
    {"plugin.", kRunsCode},
    {"ssl.engine.", kRunsCode},
    {"ssl.providers", kRunsCode},
    {"sasl.kerberos.kinit.", kRunsCode},
    {"sasl.kerberos.keytab", kRunsCode},
    {"sasl.oauthbearer.metadata.", "it would use the machine's own credentials"},
    {"group.", kKeepsOffsets},
    {"offset.store.", kKeepsOffsets},
    {"auto.commit.", kKeepsOffsets},
    {"session.timeout.", kKeepsOffsets},
});

// How the names start that are passed on, if they are not refused above. A new release of librdkafka may add others
// that would be unsafe.
constexpr std::array kPassed = {"bootstrap.servers",
                                "broker.address.",
                                "check.crcs",
                                "client.",
                                "connections.",
                                "enable.sasl.",
                                "enable.ssl.",
                                "fetch.",
                                "https.ca.",
                                "max.in.flight",
                                "max.partition.fetch.bytes",
                                "message.max.bytes",
                                "metadata.",
                                "queued.",
                                "receive.message.max.bytes",
                                "reconnect.",
                                "retry.",
                                "sasl.",
                                "security.protocol",
                                "socket.",
                                "ssl.",
                                "topic.metadata."};

void CheckAllowed(const std::string& name, const std::string& value) {
  const auto refusal = [&](std::string_view reason) {
    return Error(sqlstate::kPermissionDenied, "the option \"{}\" is not allowed: {}", name, reason);
  };
  for (const auto& [fixed, needed] : kFixed) {
    if (name != fixed) continue;
    if (EqualsIgnoringCase(value, needed)) return;
    throw refusal(fmt::format("it is always {}", needed));
  }
  for (const auto& [start, reason] : kRefusals) {
    if (name.starts_with(start)) throw refusal(reason);
  }
  if (std::ranges::none_of(kPassed, [&](const char* start) { return name.starts_with(start); })) {
    throw Error(sqlstate::kBadParameter, "a stream has no option \"{}\"", name);
  }
  if (name.ends_with(".url") && !value.starts_with("https://") && !value.starts_with("http://")) {
    throw refusal("it must start with https:// or http://");
  }
  if (value.find('\0') != std::string::npos) throw refusal("it holds a zero byte");
}

struct DestroyConfiguration {
  void operator()(rd_kafka_conf_t* configuration) const { rd_kafka_conf_destroy(configuration); }
};
using Configuration = std::unique_ptr<rd_kafka_conf_t, DestroyConfiguration>;
using Reason = std::array<char, 512>;

Configuration Configure(const Properties& settings) {
  Configuration configuration(rd_kafka_conf_new());
  const auto set = [&](const char* name, const char* value) {
    Reason reason{};
    if (rd_kafka_conf_set(configuration.get(), name, value, reason.data(), reason.size()) == RD_KAFKA_CONF_OK) return;
    throw Error(sqlstate::kBadParameter, "the option \"{}\" is wrong: {}", name,
                WithoutSecrets(reason.data(), settings));
  };
  for (const auto& [name, value] : kDefaults) set(name, value);
  for (const auto& [name, value] : settings) {
    CheckAllowed(name, value);
    set(name.c_str(), value.c_str());
  }
  for (const auto& [name, value] : kFixed) set(name, value);
  rd_kafka_conf_set_events(configuration.get(), RD_KAFKA_EVENT_ERROR);
  rd_kafka_conf_set_log_cb(configuration.get(), nullptr);
  return configuration;
}

}  // namespace

std::string PreferredName(const std::string& option) {
  const std::string name = duckdb::StringUtil::Lower(option);
  const auto* alias = std::ranges::find(kAliases, name, &Pair::first);
  return alias == kAliases.end() ? name : alias->second;
}

bool IsSecretSetting(std::string_view name) {
  constexpr std::array kEndings = {"password", "passphrase", "secret", "key.pem", ".config", ".extensions", ".url"};
  return std::ranges::any_of(kEndings, [&](const char* ending) { return name.ends_with(ending); });
}

bool NamesFile(std::string_view name, std::string_view value) {
  if (name.ends_with(".ca.location") && value == "probe") return false;
  return name.ends_with(".location") || name.ends_with(".file");
}

std::string WithoutSecrets(std::string message, const Properties& settings) {
  for (const auto& [name, value] : settings) {
    if (IsSecretSetting(name) && !value.empty()) message = duckdb::StringUtil::Replace(message, value, "***");
  }
  return message;
}

void DestroyKafkaClient::operator()(rd_kafka_s* client) const { rd_kafka_destroy(client); }

KafkaClient OpenKafkaClient(const Properties& settings) {
  rd_kafka_conf_t* configuration = Configure(settings).release();
  Reason reason{};
  // The client takes the configuration only if it succeeds.
  KafkaClient client(rd_kafka_new(RD_KAFKA_CONSUMER, configuration, reason.data(), reason.size()));
  if (client) return client;
  rd_kafka_conf_destroy(configuration);
  throw Error(sqlstate::kBadParameter, "the Kafka options are wrong: {}", WithoutSecrets(reason.data(), settings));
}

void CheckClientSettings(Properties settings) {
  const auto configuration = Configure(settings);
  if (Trimmed(settings[kServers]).empty()) {
    throw Error(sqlstate::kBadParameter, "a stream needs the option \"{}\"", kServers);
  }
  // Only a client checks keys, and how settings go together. One with no servers calls nothing but a token service.
  settings.erase(kServers);
  if (!settings.contains("sasl.oauthbearer.token.endpoint.url")) OpenKafkaClient(settings);
}

}  // namespace fulmar::sql
