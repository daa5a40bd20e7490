#pragma once

#include <map>
#include <string>

#include "copy/distcp/glob.h"

namespace fulmar::copy::distcp {

// Files and folders, by their paths from the target.
using Listing = std::map<std::string, Source>;

// A Hadoop SequenceFile from Text to CopyListingFileStatus, as -xtrack leaves. It has no ACLs or extended attributes.
std::string EncodeListing(const Listing& listing);

}  // namespace fulmar::copy::distcp
