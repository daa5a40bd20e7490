#include "table/replica/ends.h"

#include <optional>

#include "table/replica/source.h"
#include "table/replica/target.h"
#include "table/replica/wire.h"
#include "table/tables.h"

namespace fulmar::table::replica {
namespace {

// Nothing unless `call` names one of the requests.
template <typename Request, typename... Others, typename End>
std::optional<SharedBytes> Dispatch(End& end, std::string_view call, std::string_view body) {
  if (call == Request::kCall) return SharedBytes::Own(ToWire(end.Answer(FromWire<Request>(body))));
  if constexpr (sizeof...(Others) > 0) return Dispatch<Others...>(end, call, body);
  return std::nullopt;
}

}  // namespace

struct Ends::Parts {
  Parts(const std::filesystem::path& folder, Tables& own_tables, Committer& committer)
      : tables(own_tables), peers(folder), source(tables, committer, peers), target(tables, committer, peers) {}

  std::vector<Listed> Answer(const List& request) { return ListObjects("", *tables.Latest(), request.patterns); }

  Tables& tables;
  Peers peers;
  Source source;
  Target target;
};

Ends::Ends(const std::filesystem::path& folder, Tables& tables, Committer& committer)
    : parts_(std::make_unique<Parts>(folder, tables, committer)) {}

Ends::~Ends() = default;

SharedBytes Ends::Answer(std::string_view call, std::string_view body) {
  if (auto answer = Dispatch<Open, Tie, Poll, Offer>(parts_->source, call, body)) return *answer;
  if (auto answer = Dispatch<Identify, Follow, Prepare, Adopt, Apply, Report, Promote>(parts_->target, call, body)) {
    return *answer;
  }
  if (auto answer = Dispatch<List>(*parts_, call, body)) return *answer;
  if (call == Read::kCall) return parts_->source.Answer(FromWire<Read>(body));
  if (!call.starts_with(kStageCall)) throw Error(sqlstate::kUndefinedObject, "replication has no call {:.40}", call);
  parts_->target.Stage(std::string(call.substr(kStageCall.size())), body);
  return {};
}

std::vector<ReplicaRow> Ends::Rows(const catalog::Snapshot& snapshot) const { return parts_->target.Rows(snapshot); }

void Ends::Expire() {
  parts_->source.Expire();
  parts_->target.Expire();
}

}  // namespace fulmar::table::replica
