#include "sql/errors.h"

#include <duckdb/common/exception.hpp>

namespace fulmar::sql {

void ThrowForDuckDb(const Error& error) {
  // Never an InternalException or a FatalException, which would invalidate the whole instance.
  throw duckdb::Exception({{"sqlstate", std::string(error.State())}}, duckdb::ExceptionType::EXECUTOR, error.what());
}

}  // namespace fulmar::sql
