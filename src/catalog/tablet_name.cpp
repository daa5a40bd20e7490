#include "catalog/tablet_name.h"

#include <fmt/format.h>

#include <charconv>
#include <random>

#include "base/error.h"
#include "store/file_system.h"

namespace fulmar::catalog {
namespace {

constexpr size_t kRandomDigits = 24;

}  // namespace

std::string NewTabletName(TableId table, CommitNumber seen) {
  thread_local std::random_device random;
  return fmt::format("{}/{}-{}-{:08x}{:08x}{:08x}.tablet", kTabletFolder, table, seen, random(), random(), random());
}

std::string OriginOfTablet(const std::string& tablet_name) {
  const size_t start = tablet_name.rfind('-') + 1;
  return tablet_name.substr(start, tablet_name.rfind('.') - start);
}

std::string ReplicaTabletName(CommitNumber seen, const std::string& origin) {
  if (origin.size() != kRandomDigits || origin.find_first_not_of("0123456789abcdef") != std::string::npos) {
    throw Error(sqlstate::kBadParameter, "{:?} does not name a tablet", origin.substr(0, 2 * kRandomDigits));
  }
  return fmt::format("{}/0-{}-{}.tablet", kTabletFolder, seen, origin);
}

bool IsUnfinishedCopy(const std::string& name) {
  return name.starts_with(fmt::format("{}/{}", kTabletFolder, store::kTemporaryPrefix));
}

std::optional<CommitNumber> CommitSeenBy(const std::string& tablet_name) {
  const size_t dash = tablet_name.find('-');
  if (dash == std::string::npos || !tablet_name.ends_with(".tablet")) return std::nullopt;
  CommitNumber seen = 0;
  const auto [end, error] = std::from_chars(&tablet_name[dash + 1], tablet_name.data() + tablet_name.size(), seen);
  return error == std::errc() && *end == '-' ? std::optional(seen) : std::nullopt;
}

}  // namespace fulmar::catalog
