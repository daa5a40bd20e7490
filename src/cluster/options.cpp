#include "cluster/options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <vector>

#include "base/letter_case.h"

namespace fulmar::cluster {
namespace {

using NamedRole = std::pair<std::string_view, bool Roles::*>;

constexpr auto kRoles = std::to_array<NamedRole>({{"root", &Roles::root},
                                                  {"data", &Roles::data},
                                                  {"metadata", &Roles::metadata},
                                                  {"ingest", &Roles::ingest},
                                                  {"compact", &Roles::compact}});

}  // namespace

Roles Roles::Parse(std::string_view list) {
  Roles roles{false, false, false, false, false};
  for (const auto part : std::views::split(list, ',')) {
    std::string name = AsciiLower(std::string_view(part.begin(), part.end()));
    std::erase(name, ' ');
    const auto* role = std::ranges::find(kRoles, name, &NamedRole::first);
    if (role == kRoles.end()) {
      throw Error(sqlstate::kBadParameter, "there is no role {:?}; the roles are {}", name, Roles().Text());
    }
    roles.*role->second = true;
  }
  if (list.empty()) throw Error(sqlstate::kBadParameter, "a server needs one or more of {}", Roles().Text());
  return roles;
}

std::string Roles::Text() const {
  std::vector<std::string_view> names;
  for (const auto& [name, member] : kRoles) {
    if (this->*member) names.push_back(name);
  }
  return fmt::to_string(fmt::join(names, ","));
}

}  // namespace fulmar::cluster
