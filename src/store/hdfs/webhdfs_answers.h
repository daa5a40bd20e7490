#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "store/file_system.h"
#include "store/hdfs/hdfs_calls.h"
#include "store/hdfs/hdfs_failures.h"

// Reads WebHDFS's JSON. An answer that lacks what it should hold throws kUnavailable.
namespace fulmar::store {

// Whether it is empty or a JSON object, as every answer is but for a file's bytes.
bool IsWellFormed(const std::string& answer);
std::optional<RemoteException> ParseException(const std::string& answer);
HdfsStatus ParseStatus(const std::string& answer);
ListingPage ParseListing(const std::string& answer);
HdfsChecksum ParseChecksum(const std::string& answer);
std::vector<uint64_t> ParseBlockSizes(const std::string& answer);
bool ParseBoolean(const std::string& answer);
// Empty from a cluster that has no tokens.
std::string ParseToken(const std::string& answer);
// With the entries that the permissions stand for.
std::vector<std::string> ParseAccessList(const std::string& answer);
// The values must be in hexadecimal.
std::map<std::string, std::string> ParseExtendedAttributes(const std::string& answer);
std::vector<SnapshotChange> ParseSnapshotChanges(const std::string& answer);

}  // namespace fulmar::store
