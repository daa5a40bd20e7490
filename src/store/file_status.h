#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace fulmar::store {

enum class FileKind : uint8_t { kFile, kFolder, kLink, kSpecial };

// What a store knows of a file besides its bytes. Unset means unknown when read, and unchanged when written.
struct Attributes {
  // Since 1970. An object store keeps the time that the writer stated beside the object; see FileSystem::Stat.
  std::optional<int64_t> modified_ns;
  std::optional<int64_t> accessed_ns;
  std::optional<uint32_t> permissions;
  std::optional<std::string> owner;
  std::optional<std::string> group;
  std::optional<uint32_t> replication;
  std::optional<uint64_t> block_bytes;
  std::optional<std::string> erasure_policy;

  // These cost a further request, so only FileSystem::ReadExtended sets them.
  std::optional<std::vector<std::string>> access_list;  // Entries such as "user:ann:r-x" or "default:group::r--".
  std::optional<std::map<std::string, std::string>> extended;
};

struct FileStatus {
  std::string name;  // The last part of the path, as the store has it: an object's may be empty, "." or "..".
  FileKind kind = FileKind::kFile;
  uint64_t size = 0;
  // Changes whenever the bytes do, such as an ETag. It means nothing to another store.
  std::string version;
  std::optional<uint32_t> crc32c;  // Of the whole file, where the store tells it unasked.
  std::string link_target;
  Attributes attributes;
};

}  // namespace fulmar::store
