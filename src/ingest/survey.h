#pragma once

#include <string>
#include <vector>

#include "ingest/input.h"
#include "ingest/load.h"

// Deciding on a new table in two steps, so that several machines can share the reading and still choose the types
// that one Load of all the files would.
namespace fulmar::ingest {

struct SurveyedFile {
  std::string name;
  std::vector<InputColumn> columns;
};

// Reads the files of `options`, and loads nothing.
std::vector<SurveyedFile> Survey(const LoadOptions& options, sql::Database& database, sql::Session& session,
                                 LoadObserver& observer);

// The CREATE TABLE for all these files. The options have no --select.
std::string CreateStatementFor(const std::vector<SurveyedFile>& files, const LoadOptions& options,
                               sql::Session& session, LoadObserver& observer);

}  // namespace fulmar::ingest
