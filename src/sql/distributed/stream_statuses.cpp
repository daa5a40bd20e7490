#include "sql/distributed/stream_statuses.h"

#include "base/log.h"
#include "base/struct_codec.h"
#include "cluster/node.h"
#include "cluster/parts.h"
#include "sql/distributed/service.h"
#include "sql/streams/reports.h"
#include "table/tables.h"

namespace fulmar::sql::distributed {
namespace {

constexpr const char* kCall = "streams";
constexpr std::chrono::seconds kLongestWait{2};

// By the stream's id.
using Statuses = std::map<std::string, StreamStatus>;

}  // namespace

void AnswerForStreams(const Instance& instance) {
  cluster::Parts& parts = instance.node->Internals();
  parts.switchboard.HandleOn(*parts.waiting_work, kCall, [&instance](const std::string& /*body*/) {
    Statuses statuses;
    for (StreamReport& report :
         ReportStreams(*instance.duckdb->instance, *instance.tables, *instance.tables->Latest())) {
      statuses[report.definition.id] = std::move(report.status);
    }
    return EncodeFields(statuses);
  });
}

void FetchStreamStatuses(duckdb::DatabaseInstance& database, std::vector<StreamReport>& reports) {
  cluster::Parts& parts = Service::Of(database)->Parts();
  const auto view = parts.membership.LastView();
  const cluster::Member* writer = view->Find(view->writer);
  if (writer == nullptr || reports.empty()) return;
  try {
    const auto statuses =
        DecodeFields<Statuses>(parts.peers.Ask(*writer, cluster::Lane::kControl, kCall, {}, kLongestWait));
    for (StreamReport& report : reports) {
      if (const auto found = statuses.find(report.definition.id); found != statuses.end())
        report.status = found->second;
    }
  } catch (const Error& error) {
    Log(LogLevel::kWarning, "the state of the streams is not known: {}", error.what());
  }
}

}  // namespace fulmar::sql::distributed
