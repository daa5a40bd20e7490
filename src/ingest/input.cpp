#include "ingest/input.h"

namespace fulmar::ingest {

void ThrowFailureAt(sql::Session& session, const std::string& query, uint64_t record, const std::string& expression,
                    const std::string& place) {
  try {
    session.Query(
        fmt::format("SELECT hash({}) FROM (FROM {} WHERE record = {} LIMIT 1)", expression, Numbered(query), record));
  } catch (const Error& error) {
    throw InFile(place, error);
  }
  throw Error(sqlstate::kBadData, "{}: the input changed while it was being loaded", place);
}

}  // namespace fulmar::ingest
