#pragma once

#include <atomic>
#include <functional>
#include <span>
#include <string>

#include "catalog/snapshot.h"
#include "cluster/scheduler.h"

// Lookups by key in tables in serving mode, whose tablets lie in the memory of their two data servers.
namespace fulmar::cluster {

inline constexpr const char* kLookupCall = "lookup";

// A table that holds just the live rows which have one of the keys. It asks the tablets' servers, and waits for them.
catalog::TableSnapshot FetchRows(Scheduler& scheduler, const Member& self, const std::vector<Member>& servers,
                                 const catalog::TableSnapshot& table, std::span<const format::Column* const> key,
                                 const std::function<void()>& check_cancelled);

// Refuses unless the snapshot has the tablets and the columns.
std::string AnswerLookup(const catalog::Snapshot& latest, const std::string& request);

}  // namespace fulmar::cluster
