// Prometheus sends a request again after a 5xx, and drops its samples after a 4xx. So only a request that can never
// succeed may get a 4xx.
#include <algorithm>

#include "base/letter_case.h"
#include "catalog/snapshot.h"
#include "ingest/prometheus/write_request.h"
#include "server/http/call.h"
#include "server/http/metrics.h"

namespace fulmar::server::http {
namespace {

constexpr std::string_view kProtobufType = "application/x-protobuf";

void RequireVersionOne(const Request& request) {
  const MediaType type(request.Header("Content-Type").value_or(std::string(kProtobufType)));
  const std::string message = type.Parameter("proto");
  if (type.name != kProtobufType || !(message.empty() || message == "prometheus.writerequest")) {
    throw Refusal(Status::kUnsupportedMediaType, sqlstate::kUnsupported,
                  R"(the Content-Type "{:.120}" is not supported; use remote write 1.0, which is {} with the message )"
                  "prometheus.WriteRequest",
                  request.Header("Content-Type").value_or(""), kProtobufType);
  }
  const std::string encoding = MediaType(request.Header("Content-Encoding").value_or("snappy")).name;
  if (encoding != "snappy") {
    throw Refusal(Status::kUnsupportedMediaType, sqlstate::kUnsupported,
                  R"(the Content-Encoding "{:.80}" is not supported; use snappy)", encoding);
  }
}

std::string SchemaOf(const Request& request) {
  std::string schema = "prometheus";
  for (const auto& [name, value] : request.QueryParameters()) {
    if (name != "schema" || value.empty()) {
      throw Error(sqlstate::kBadParameter, "{:.80}={:.80} is not valid; the one parameter is schema=NAME", name, value);
    }
    sql::CheckEncoding(value);
    schema = AsciiLower(value) == "main" ? std::string(catalog::kDefaultSchema) : value;
  }
  return schema;
}

// The status that an error would have on another route, unless Prometheus must be made to try again.
Status StatusForSender(const Error& error, bool is_storing) {
  const Status status = StatusOf(error);
  if (status == Status::kRequestTimeout || status == Status::kConflict) return Status::kUnavailable;
  if (!is_storing) return error.State() == sqlstate::kLimitExceeded ? Status::kContentTooLarge : status;
  // A table that has been altered badly, or that is read-only, can be put right while the samples wait.
  return status < Status::kInternalError && error.State() != sqlstate::kReservedName ? Status::kInternalError : status;
}

sql::SampleCounts Receive(Call& call, const std::string& schema) {
  bool is_storing = false;
  try {
    const uint64_t most_bytes = std::min<uint64_t>(ingest::WriteRequest::kMaxBytes, call.resources.max_body_bytes);
    const ingest::WriteRequest request(call.ReceiveBytes(most_bytes).View(), most_bytes);
    is_storing = true;
    sql::SampleCounts counts =
        sql::StoreSamples(call.caller.Session(call.resources.database), schema, request.Series());
    counts.Refuse(request.Refusals().refused, request.Refusals().first_refusal);
    return counts;
  } catch (const Error& error) {
    throw Refusal(StatusForSender(error, is_storing), error.State(), "{}", error.what());
  }
}

}  // namespace

void AnswerPrometheusWrite(Call& call, Metrics& metrics) {
  RequireVersionOne(call.request);
  const sql::SampleCounts counts = Receive(call, SchemaOf(call.request));
  metrics.stored_samples += counts.stored;
  metrics.repeated_samples += counts.repeated;
  metrics.refused_samples += counts.refused;
  if (counts.refused > 0) {
    throw Error(sqlstate::kBadData, "refused {} of {} samples: {}", counts.refused,
                counts.stored + counts.repeated + counts.refused, counts.first_refusal);
  }
  call.channel.Send(Status::kOk, "text/plain", "");
}

}  // namespace fulmar::server::http
