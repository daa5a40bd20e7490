#include "server/http/errors.h"

#include <algorithm>
#include <array>

#include "cluster/options.h"
#include "ingest/rows/receipt.h"
#include "server/text_values.h"

namespace fulmar::server::http {
namespace {

// The first that a SQLSTATE starts with applies. All others are faults of the request.
constexpr auto kStatuses = std::to_array<std::pair<SqlState, Status>>({
    {ingest::kKeyReused, Status::kUnprocessableContent},
    {sqlstate::kConnectionFailure, Status::kUnavailable},
    {"23505", Status::kConflict},
    {"28", Status::kUnauthorized},
    {cluster::kOutcomeUnknown, Status::kInternalError},
    {"40", Status::kConflict},
    {sqlstate::kPermissionDenied, Status::kForbidden},
    {sqlstate::kDiskFull, Status::kInsufficientStorage},
    {"53", Status::kUnavailable},
    {sqlstate::kCancelled, Status::kTimedOut},
    {"57", Status::kUnavailable},
    {sqlstate::kIoError, Status::kInternalError},
    {"XX", Status::kInternalError},
});

}  // namespace

Error TlsRequired() { return {sqlstate::kProtocolViolation, "the server requires TLS; use https:// or fulmars://"}; }

std::vector<std::pair<std::string, std::string>> HeadersFor(Status status) {
  if (status == Status::kUnauthorized) return {{"WWW-Authenticate", R"(Basic realm="Fulmar")"}};
  if (status == Status::kUnavailable) return {{"Retry-After", "1"}};
  return {};
}

Status StatusOf(const Error& error) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) return refusal->HttpStatus();
  const auto* rule =
      std::ranges::find_if(kStatuses, [&](const auto& each) { return error.State().starts_with(each.first); });
  return rule == kStatuses.end() ? Status::kBadRequest : rule->second;
}

std::string ErrorBody(const Error& error) {
  const std::string offset = error.Position() ? fmt::format(R"(,"offset":{})", *error.Position()) : "";
  return fmt::format(R"({{"error":{{"sqlstate":"{}","message":{}{}}}}})", error.State(), JsonString(error.what()),
                     offset) +
         "\n";
}

}  // namespace fulmar::server::http
