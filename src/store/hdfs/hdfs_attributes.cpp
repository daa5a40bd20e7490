#include "store/hdfs/hdfs_attributes.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "store/http/digests.h"

namespace fulmar::store {
namespace {

// Octal, or the permissions to leave, as in "u=rwx,g=rx,o=".
uint32_t Umask(const HadoopConfiguration& configuration) {
  const std::string text = configuration.Get("fs.permissions.umask-mode").value_or("022");
  uint32_t umask = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), umask, 8).ptr == text.data() + text.size()) return umask;
  umask = 0777;
  for (const std::string& clause : SplitHadoopList(text)) {
    const size_t sign = clause.find('=');
    if (sign == std::string::npos || clause.find_first_not_of("ugoa") != sign ||
        clause.find_first_not_of("rwx", sign + 1) != std::string::npos) {
      throw Error(sqlstate::kBadParameter, "fs.permissions.umask-mode must be like 022 or u=rwx,g=rx,o=, not {}", text);
    }
    const auto bits = [&](char letter, uint32_t value) { return clause.find(letter) == std::string::npos ? 0 : value; };
    const uint32_t who = sign == 0 ? 0777 : bits('u', 0700) | bits('g', 070) | bits('o', 07) | bits('a', 0777);
    umask &= ~(who & (bits('r', 0444) | bits('w', 0222) | bits('x', 0111)));
  }
  return umask;
}

// HDFS has no time before 1970, and takes -1 for no change.
int64_t Milliseconds(std::optional<int64_t> time_ns) {
  return time_ns ? std::max<int64_t>(*time_ns / 1'000'000, 0) : -1;
}

void SetAccessList(WebHdfsClient& client, const std::string& path, FileKind kind,
                   const std::vector<std::string>& entries) {
  // SETACL leaves the default entries as they are if it is given none.
  const bool has_defaults =
      std::ranges::any_of(entries, [](const auto& entry) { return entry.starts_with("default:"); });
  if (kind == FileKind::kFolder && !has_defaults) client.Call({"PUT", "REMOVEDEFAULTACL", path});
  if (entries.empty()) {
    client.Call({"PUT", "REMOVEACL", path});
  } else {
    client.Call({"PUT", "SETACL", path, {{"aclspec", fmt::format("{}", fmt::join(entries, ","))}}});
  }
}

void SetOwner(HdfsCalls& calls, const std::string& path, const Attributes& wanted) {
  const auto change = [&](const Attributes& present) {
    const std::string owner = wanted.owner == present.owner ? "" : wanted.owner.value_or("");
    const std::string group = wanted.group == present.group ? "" : wanted.group.value_or("");
    if (!owner.empty() || !group.empty()) calls.SetOwner(path, owner, group);
  };
  try {
    change({});
  } catch (const Error& error) {
    // HDFS refuses a group that the user is not in, even if the file has it already.
    const auto present = error.State() == sqlstate::kPermissionDenied ? calls.Stat(path) : std::nullopt;
    if (!present) throw;
    change(present->status.attributes);
  }
}

}  // namespace

NewPermissions UsualPermissions(uint32_t usual, const HadoopConfiguration& configuration) {
  return {usual & ~Umask(configuration), usual};
}

void ReadHdfsAttributes(WebHdfsClient& client, const std::string& path, bool access_list, bool extended,
                        Attributes& attributes) {
  if (access_list) attributes.access_list = ParseAccessList(client.Call({"GET", "GETACLSTATUS", path}));
  if (extended) {
    attributes.extended = ParseExtendedAttributes(client.Call({"GET", "GETXATTRS", path, {{"encoding", "hex"}}}));
  }
}

// Those that need the right to write come before those that may take it away.
void SetHdfsAttributes(HdfsCluster& cluster, const std::string& path, FileKind kind, const Attributes& attributes) {
  const auto put = [&](const char* operation, WebHdfsParameters parameters) {
    cluster.Client().Call({"PUT", operation, path, std::move(parameters)});
  };
  if (attributes.extended) {
    for (const auto& [name, value] : *attributes.extended) {
      put("SETXATTR", {{"xattr.name", name}, {"xattr.value", "0x" + Hex(value)}, {"flag", "CREATE,REPLACE"}});
    }
  }
  if (attributes.erasure_policy && kind == FileKind::kFolder) {
    put("SETECPOLICY", {{"ecpolicy", *attributes.erasure_policy}});
  }
  if (attributes.replication && kind == FileKind::kFile) {
    put("SETREPLICATION", {{"replication", std::to_string(*attributes.replication)}});
  }
  if (attributes.modified_ns || attributes.accessed_ns) {
    cluster.Calls().SetTimes(path, Milliseconds(attributes.modified_ns), Milliseconds(attributes.accessed_ns));
  }
  if (attributes.access_list) SetAccessList(cluster.Client(), path, kind, *attributes.access_list);
  if (attributes.permissions) cluster.Calls().SetPermissions(path, *attributes.permissions);
  SetOwner(cluster.Calls(), path, attributes);
}

}  // namespace fulmar::store
