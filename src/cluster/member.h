#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "catalog/commit.h"
#include "cluster/options.h"

namespace fulmar::cluster {

using catalog::JournalPosition;
using catalog::Term;

// One server, as the catalog lists it.
struct Member {
  enum class State : uint8_t { kJoining, kReady, kDraining };

  Term term = 0;
  std::string name;
  std::string address;
  Roles roles;
  State state = State::kJoining;
  // What was left of its lease when the list was read.
  std::chrono::microseconds lease_left{0};
  // As a root, it runs no query with a lower number.
  uint64_t oldest_query = 0;
};

// The servers whose leases held at one moment.
struct View {
  // Null if there is none.
  const Member* Find(Term term) const {
    const auto found = std::ranges::find(members, term, &Member::term);
    return found == members.end() ? nullptr : &*found;
  }
  // Unlike one that has only just joined.
  bool HasLeft(Term term) const { return term <= last_term && Find(term) == nullptr; }

  std::vector<Member> members;
  // Those that take new work, one for each name, in order of name.
  std::vector<Member> data_servers;
  // Zero while no server has the lease.
  Term writer = 0;
  Term last_term = 0;
  JournalPosition head = 0;
};

}  // namespace fulmar::cluster
