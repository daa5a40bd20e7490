#include "store/hdfs/webhdfs_answers.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "store/errors.h"
#include "store/http/digests.h"

namespace fulmar::store {
namespace {

using nlohmann::json;

template <typename Read>
auto Parse(const std::string& answer, const char* key, Read&& read) {
  try {
    return read(json::parse(answer).at(key));
  } catch (const std::exception&) {
    // The library's message would quote the answer, which may hold a token.
    throw Error(kUnavailable, "WebHDFS gave an answer with no proper {}", key);
  }
}

std::string Text(const json& object, const char* key) { return object.at(key).get<std::string>(); }
uint64_t Number(const json& object, const char* key) { return object.at(key).get<uint64_t>(); }
uint32_t Permissions(const json& object) {
  return std::stoul(Text(object, "permission"), nullptr, 8) & kHdfsPermissionBits;
}

int64_t Nanoseconds(const json& object, const char* key) { return NanosecondsOf(object.at(key).get<int64_t>()); }

FileStatus ReadStatus(const json& entry) {
  static const std::map<std::string, FileKind> kinds{
      {"FILE", FileKind::kFile}, {"DIRECTORY", FileKind::kFolder}, {"SYMLINK", FileKind::kLink}};
  FileStatus status{.name = Text(entry, "pathSuffix"),
                    .kind = kinds.at(Text(entry, "type")),
                    .size = Number(entry, "length"),
                    .link_target = entry.value("symlink", ""),
                    .attributes = {.modified_ns = Nanoseconds(entry, "modificationTime"),
                                   .accessed_ns = Nanoseconds(entry, "accessTime"),
                                   .permissions = Permissions(entry),
                                   .owner = Text(entry, "owner"),
                                   .group = Text(entry, "group"),
                                   .replication = entry.value("replication", 0U),
                                   .block_bytes = entry.value("blockSize", uint64_t{0})}};
  if (entry.contains("ecPolicy")) status.attributes.erasure_policy = Text(entry, "ecPolicy");
  SettleStatus(status, entry.value("fileId", uint64_t{0}));
  return status;
}

std::string AccessEntry(std::string_view who, uint32_t bits) {
  return fmt::format("{}::{}{}{}", who, bits & 4 ? 'r' : '-', bits & 2 ? 'w' : '-', bits & 1 ? 'x' : '-');
}

}  // namespace

bool IsWellFormed(const std::string& answer) { return answer.empty() || (answer[0] == '{' && json::accept(answer)); }

std::optional<RemoteException> ParseException(const std::string& answer) {
  if (!answer.starts_with(R"({"RemoteException")") || !IsWellFormed(answer)) return std::nullopt;
  return Parse(answer, "RemoteException", [](const json& exception) {
    const json message = exception.value("message", json());
    return RemoteException{Text(exception, "exception"), message.is_string() ? message.get<std::string>() : ""};
  });
}

HdfsStatus ParseStatus(const std::string& answer) {
  return Parse(answer, "FileStatus", [](const json& entry) {
    return HdfsStatus{ReadStatus(entry), entry.value("aclBit", false), entry.value("encBit", false)};
  });
}

ListingPage ParseListing(const std::string& answer) {
  return Parse(answer, "DirectoryListing", [](const json& listing) {
    ListingPage page{.is_last = Number(listing, "remainingEntries") == 0};
    for (const json& entry : listing.at("partialListing").at("FileStatuses").at("FileStatus")) {
      page.entries.push_back(ReadStatus(entry));
    }
    return page;
  });
}

HdfsChecksum ParseChecksum(const std::string& answer) {
  return Parse(answer, "FileChecksum",
               [](const json& checksum) { return HdfsChecksum{Text(checksum, "algorithm"), Text(checksum, "bytes")}; });
}

std::vector<uint64_t> ParseBlockSizes(const std::string& answer) {
  return Parse(answer, "LocatedBlocks", [](const json& blocks) {
    std::vector<uint64_t> sizes;
    for (const json& located : blocks.at("locatedBlocks")) sizes.push_back(Number(located.at("block"), "numBytes"));
    return sizes;
  });
}

bool ParseBoolean(const std::string& answer) {
  return Parse(answer, "boolean", [](const json& value) { return value.get<bool>(); });
}

std::string ParseToken(const std::string& answer) {
  return Parse(answer, "Token", [](const json& token) { return token.is_null() ? "" : Text(token, "urlString"); });
}

std::vector<std::string> ParseAccessList(const std::string& answer) {
  return Parse(answer, "AclStatus", [](const json& status) {
    auto entries = status.at("entries").get<std::vector<std::string>>();
    const auto defaults =
        std::ranges::find_if(entries, [](const auto& entry) { return entry.starts_with("default:"); });
    // Where there are further entries, the group's bits are their mask.
    const char* group = defaults == entries.begin() ? "group" : "mask";
    const uint32_t bits = Permissions(status);
    entries.insert(defaults, {AccessEntry(group, bits >> 3), AccessEntry("other", bits)});
    entries.insert(entries.begin(), AccessEntry("user", bits >> 6));
    return entries;
  });
}

std::map<std::string, std::string> ParseExtendedAttributes(const std::string& answer) {
  return Parse(answer, "XAttrs", [](const json& list) {
    std::map<std::string, std::string> attributes;
    for (const json& attribute : list) {
      const std::string hex = attribute.at("value").is_null() ? "0x" : Text(attribute, "value");
      attributes[Text(attribute, "name")] = FromHex(hex.substr(2));
    }
    return attributes;
  });
}

std::vector<SnapshotChange> ParseSnapshotChanges(const std::string& answer) {
  using enum SnapshotChange::Kind;
  static const std::map<std::string, SnapshotChange::Kind> kinds{
      {"CREATE", kCreate}, {"MODIFY", kModify}, {"DELETE", kDelete}, {"RENAME", kRename}};
  return Parse(answer, "SnapshotDiffReport", [](const json& report) {
    std::vector<SnapshotChange> changes;
    for (const json& entry : report.at("diffList")) {
      changes.push_back({kinds.at(Text(entry, "type")), entry.value("sourcePath", ""), entry.value("targetPath", "")});
    }
    return changes;
  });
}

}  // namespace fulmar::store
