#pragma once

#include <optional>
#include <string>

#include "catalog/commit.h"
#include "store/data_folder.h"

// Tablets are named "tablets/TABLE-COMMIT-RANDOM.tablet", where COMMIT is the last commit that their writer saw. A
// tablet whose COMMIT the catalog lacks shows that the catalog is missing or out of date.
namespace fulmar::catalog {

using store::kTabletFolder;

std::string NewTabletName(TableId table, CommitNumber seen);
// A replica keeps the RANDOM of its source's tablet, which is how both know that they have the same bytes.
std::string OriginOfTablet(const std::string& tablet_name);
// Its TABLE is 0, since the table may not exist yet. Throws unless `origin` is one that the last function gives.
std::string ReplicaTabletName(CommitNumber seen, const std::string& origin);
// A replicator that copies straight into the store makes these, and leaves them if it is killed.
bool IsUnfinishedCopy(const std::string& name);
// Nothing when the name is not one that NewTabletName makes.
std::optional<CommitNumber> CommitSeenBy(const std::string& tablet_name);

}  // namespace fulmar::catalog
