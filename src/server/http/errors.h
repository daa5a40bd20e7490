#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"

namespace fulmar::server::http {

enum class Status : uint16_t {
  kOk = 200,
  kBadRequest = 400,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kMethodNotAllowed = 405,
  kNotAcceptable = 406,
  kRequestTimeout = 408,
  kConflict = 409,
  kContentTooLarge = 413,
  kUnsupportedMediaType = 415,
  kUnprocessableContent = 422,
  kHeadersTooLarge = 431,
  kInternalError = 500,
  kNotImplemented = 501,
  kUnavailable = 503,
  kTimedOut = 504,
  kInsufficientStorage = 507,
};

// An error about a request, whose status does not follow from its SQLSTATE.
class Refusal : public Error {
 public:
  template <typename... Arguments>
  Refusal(Status status, SqlState state, fmt::format_string<Arguments...> format, Arguments&&... arguments)
      : Error(state, format, std::forward<Arguments>(arguments)...), status_(status) {}

  Status HttpStatus() const { return status_; }

 private:
  Status status_;
};

Status StatusOf(const Error& error);

// One line of JSON.
std::string ErrorBody(const Error& error);
// Those that an error's answer has, whatever its route.
std::vector<std::pair<std::string, std::string>> HeadersFor(Status status);

Error TlsRequired();

}  // namespace fulmar::server::http
