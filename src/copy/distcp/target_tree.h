#pragma once

#include "copy/distcp/listing_file.h"
#include "copy/distcp/placement.h"

// What a call does to its target besides the job.
namespace fulmar::copy::distcp {

// Throws kInvalidInput if RemoveUnplaced would reach a source.
void CheckSourcesOutside(const Placement& placement, const store::Url& target, Files& files);
// Removes the entries directly in `target` that no source has become. What `keep` excludes stays, with its folders.
void RemoveUnplaced(const Placement& placement, const store::Url& target, const Filter& keep, Files& files);
// All that is under `target` and not excluded, or else the file that it is.
Listing ListTarget(const store::Url& target, const Filter& filter, Files& files);

}  // namespace fulmar::copy::distcp
