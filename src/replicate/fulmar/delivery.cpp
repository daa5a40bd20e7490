#include "replicate/fulmar/delivery.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "base/log.h"
#include "store/errors.h"

namespace fulmar::replicate {
namespace {

std::vector<replica::Name> NamesOf(std::span<const Job> jobs) {
  std::vector<replica::Name> names;
  std::ranges::transform(jobs, std::back_inserter(names), NameOf);
  return names;
}

uint64_t BytesOfEdits(const replica::Group& group) {
  uint64_t bytes = 0;
  for (const replica::Delta& delta : group.deltas) bytes += delta.edit.size();
  return bytes;
}

}  // namespace

bool EndsConnection(const Error& error) {
  return error.State() == replica::kNoSession || error.State() == store::kUnavailable ||
         error.State() == sqlstate::kShuttingDown;
}

Delivery::Delivery(Work& work, Connection& connection, ServerClient& target, TabletMover& mover, Transfers& transfers)
    : work_(work),
      connection_(connection),
      target_(target),
      mover_(mover),
      transfers_(transfers),
      offer_(connection, NamesOf(work.Jobs())) {
  for (size_t job = 0; job < work.Jobs().size(); ++job) jobs_.emplace(NameOf(work.Jobs()[job]), job);
}

void Delivery::Run() {
  std::vector<size_t> ready;
  for (size_t group = 0; group < offer_.groups.size(); ++group) {
    try {
      if (Stage(group)) ready.push_back(group);
    } catch (const Error& error) {
      Fail(group, error);
    }
  }
  if (!ready.empty()) Apply(ready);
}

void Delivery::ForEachJob(size_t group, const std::function<void(size_t job)>& rule) {
  for (const replica::Name& name : offer_.groups[group].names) {
    for (auto [job, end] = jobs_.equal_range(name); job != end; ++job) rule(job->second);
  }
}

void Delivery::Fail(size_t group, const Error& error) {
  if (EndsConnection(error)) throw Error(error);
  ForEachJob(group, [&](size_t job) { work_.Fail(job, error); });
}

bool Delivery::Stage(size_t group) {
  const auto postpone = [&](size_t job) { work_.Postpone(job); };
  if (offer_.groups[group].deltas.empty()) {
    ForEachJob(group, postpone);
    return false;
  }
  const TabletMover::Missing missing = mover_.FindMissing(connection_.Session(), offer_.groups[group]);
  // The first job speaks for the group.
  std::optional<bool> is_admitted;
  ForEachJob(group, [&](size_t job) {
    if (is_admitted == false) postpone(job);
    if (!is_admitted) is_admitted = work_.Admit(job, missing.bytes);
  });
  if (is_admitted != true) return false;
  mover_.Move(connection_.Session(), missing);
  transfers_.Spend(BytesOfEdits(offer_.groups[group]));
  return true;
}

void Delivery::Apply(std::span<const size_t> groups) {
  replica::Apply request{connection_.Session(), connection_.Attachment()};
  for (const size_t group : groups) std::ranges::copy(offer_.groups[group].deltas, std::back_inserter(request.deltas));
  replica::Applied applied;
  try {
    applied = target_.Call(request);
  } catch (const Error& error) {
    if (groups.size() == 1 || EndsConnection(error)) return Fail(groups.front(), error);
    Apply(groups.first(groups.size() / 2));
    return Apply(groups.subspan(groups.size() / 2));
  }
  for (const std::string& note : applied.notes) Log(LogLevel::kWarning, "on the target, {}", note);
  const std::set stale(applied.stale.begin(), applied.stale.end());
  for (const size_t group : groups) {
    if (stale.empty()) {
      offer_.settlement.applied.push_back(group);
      continue;
    }
    const auto is_stale = [&](const replica::Name& name) { return stale.contains(name); };
    if (std::ranges::any_of(offer_.groups[group].names, is_stale)) offer_.settlement.stale.push_back(group);
    ForEachJob(group, [&](size_t job) { work_.Postpone(job); });
  }
}

}  // namespace fulmar::replicate
