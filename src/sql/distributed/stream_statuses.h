#pragma once

#include <vector>

#include "sql/session/instance.h"
#include "sql/streams/status.h"

// A cluster's streams are consumed by its writer, and any root reports on them.
namespace fulmar::sql::distributed {

void AnswerForStreams(const Instance& instance);

// Leaves the reports as they are if the writer does not answer.
void FetchStreamStatuses(duckdb::DatabaseInstance& database, std::vector<StreamReport>& reports);

}  // namespace fulmar::sql::distributed
