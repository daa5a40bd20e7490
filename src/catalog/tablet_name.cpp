#include "catalog/tablet_name.h"

#include <fmt/format.h>

#include <charconv>
#include <random>

namespace fulmar::catalog {

std::string NewTabletName(TableId table, CommitNumber seen) {
  thread_local std::random_device random;
  return fmt::format("{}/{}-{}-{:08x}{:08x}{:08x}.tablet", kTabletFolder, table, seen, random(), random(), random());
}

std::optional<CommitNumber> CommitSeenBy(const std::string& tablet_name) {
  const size_t dash = tablet_name.find('-');
  if (dash == std::string::npos || !tablet_name.ends_with(".tablet")) return std::nullopt;
  CommitNumber seen = 0;
  const auto [end, error] = std::from_chars(&tablet_name[dash + 1], tablet_name.data() + tablet_name.size(), seen);
  return error == std::errc() && *end == '-' ? std::optional(seen) : std::nullopt;
}

}  // namespace fulmar::catalog
