#pragma once

#include <optional>
#include <string>

#include "catalog/commit.h"

// Tablets are named "tablets/TABLE-COMMIT-RANDOM.tablet", where COMMIT is the last commit that their writer saw. A
// tablet whose COMMIT the catalog lacks shows that the catalog is missing or out of date.
namespace fulmar::catalog {

inline constexpr const char* kTabletFolder = "tablets";

std::string NewTabletName(TableId table, CommitNumber seen);
// Nothing when the name is not one that NewTabletName makes.
std::optional<CommitNumber> CommitSeenBy(const std::string& tablet_name);

}  // namespace fulmar::catalog
