#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "ingest/load.h"
#include "ingest/load_options.h"
#include "sql/load/load_functions.h"
#include "sql/session.h"

namespace fulmar::ingest {

// What the parts of one load share.
struct LoadContext {
  const LoadOptions& options;
  sql::Session& session;
  sql::LoadFunctions& functions;
  LoadObserver& observer;
};

// Whether reading the input again could say more about an error: where in which file its cause is.
inline bool IsAboutData(const Error& error) {
  return error.State().starts_with("22") || error.State().starts_with("23");
}

// DuckDB's messages go on to suggest options that `fulmar load` doesn't have.
inline std::string_view FirstLine(const Error& error) {
  const std::string_view message = error.what();
  return sql::Trimmed(message.substr(0, message.find('\n')));
}

inline Error InFile(std::string_view name, const Error& error) {
  return error.State() == sqlstate::kCancelled ? error : Error(error.State(), "{}: {}", name, FirstLine(error));
}

}  // namespace fulmar::ingest
