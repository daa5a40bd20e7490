#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "store/file_system.h"

// Reads WebHDFS's JSON. An answer that lacks what it should hold throws kUnavailable.
namespace fulmar::store {

struct RemoteException {
  std::string name;  // Of the Java class, as in "StandbyException".
  std::string message;
};

struct HdfsStatus {
  FileStatus status;
  bool has_access_list = false;
};

struct ListingPage {
  std::vector<FileStatus> entries;
  bool is_last = false;
};

struct HdfsChecksum {
  std::string algorithm;  // As in "MD5-of-0MD5-of-512CRC32C".
  std::string hex;
};

// The id of a file whose status was read here. It stays with a file that is renamed.
std::string FileIdOf(const FileStatus& status);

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
