#include "replicate/fulmar/connection.h"

#include <algorithm>
#include <map>
#include <sstream>
#include <utility>

#include "base/struct_codec.h"

namespace fulmar::replicate {
namespace {

using replica::Listed;
using replica::Name;

struct Differing {
  std::vector<Name> names;
  // Those of them that readers of the target can see already, or could under an older name.
  std::vector<Name> visible;
};

Differing Compare(const std::vector<Listed>& source, const std::vector<Listed>& target) {
  std::map<Name, const Listed*> unmatched;
  std::set<std::string_view> origins;
  for (const Listed& object : target) {
    unmatched.emplace(object.name, &object);
    origins.insert(object.origin);
  }
  Differing differing;
  for (const Listed& object : source) {
    const auto own = unmatched.extract(object.name);
    const bool is_schema = object.name.name.empty();
    if (own && (is_schema || (own.mapped()->origin == object.origin && own.mapped()->stamp == object.stamp))) continue;
    differing.names.push_back(object.name);
    if ((own && own.mapped()->is_replica) || origins.contains(object.origin)) differing.visible.push_back(object.name);
  }
  for (const auto& [name, object] : unmatched) {
    if (!object->is_replica) continue;
    differing.names.push_back(name);
    differing.visible.push_back(name);
  }
  return differing;
}

}  // namespace

Job JobFor(const Name& name) { return {.table = name.Text(), .detail = EncodeFields(name)}; }

Name NameOf(const Job& job) { return DecodeFields<Name>(job.detail); }

template <typename Request>
Request::Answer Connection::CallWithLedger(Request request) {
  std::unique_lock lock(mutex_);
  request.ledger = ledger_;
  lock.unlock();
  auto answer = source_.Call(request);
  lock.lock();
  for (const replica::Ledger::Settlement& sent : request.ledger.settlements) {
    std::erase_if(ledger_.settlements, [&](const auto& settlement) { return settlement.offer == sent.offer; });
  }
  return answer;
}

Connection::Connection(ServerClient& source, ServerClient& target, const RouteOptions& options,
                       const std::string& cursor, std::vector<Job>& jobs)
    : source_(source) {
  uint64_t earlier_session = 0;
  std::istringstream(cursor) >> earlier_session >> last_news_;
  const std::string target_database = target.Call(replica::Identify()).database;
  const replica::Opened opened = source.Call(replica::Open{target_database, options.patterns, earlier_session});
  const replica::Followed followed = target.Call(replica::Follow{
      opened.source, opened.standing, opened.session, opened.attachment, options.patterns, options.may_overwrite});
  source_database_ = opened.source;
  target_incarnation_ = followed.incarnation;
  ledger_ = {opened.session, opened.attachment};

  Differing differing = Compare(opened.objects, followed.objects);
  if (opened.session != earlier_session) {
    last_news_ = 0;
    // A new session does not know which of the earlier changes were made together.
    CallWithLedger(replica::Tie{.names = std::move(differing.visible)});
  }
  for (const Name& name : differing.names) jobs.emplace_back(JobFor(name)).is_backfill = true;
}

std::vector<Job> Connection::Poll(bool waits) {
  const replica::News news = CallWithLedger(replica::Poll{.after = last_news_, .waits = waits});
  last_news_ = news.last;
  std::vector<Job> jobs;
  for (const replica::News::Item& item : news.items) {
    jobs.emplace_back(JobFor(item.name)).changed_microseconds = item.changed_microseconds;
  }
  return jobs;
}

void Connection::Settle(replica::Ledger::Settlement settlement) {
  const std::scoped_lock lock(mutex_);
  std::erase(ledger_.open_offers, settlement.offer);
  ledger_.settlements.push_back(std::move(settlement));
}

Connection::Offer::Offer(Connection& connection, std::vector<Name> names) : connection_(connection) {
  {
    const std::scoped_lock lock(connection_.mutex_);
    settlement.offer = connection_.ledger_.open_offers.emplace_back(connection_.ledger_.next_offer++);
  }
  try {
    groups = connection_.CallWithLedger(replica::Offer{.offer = settlement.offer, .names = std::move(names)});
  } catch (...) {
    connection_.Settle(settlement);
    throw;
  }
}

Connection::Offer::~Offer() { connection_.Settle(std::move(settlement)); }

}  // namespace fulmar::replicate
