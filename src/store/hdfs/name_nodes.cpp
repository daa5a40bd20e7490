#include "store/hdfs/name_nodes.h"

#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/error.h"

namespace fulmar::store {
namespace {

constexpr std::string_view kRpcPort = "8020";
constexpr std::string_view kHttpPort = "9870";
constexpr std::string_view kHttpsPort = "9871";

struct NameNode {
  std::string service;  // Empty for a cluster that has no name service.
  std::string rpc;
  std::string http;
  std::string https;
};

std::string HostOf(const std::string& address) {
  return address.ends_with(']') ? address : address.substr(0, address.rfind(':'));
}

// Empty, or with its colon.
std::string PortOf(const std::string& address) { return address.substr(HostOf(address).size()); }

std::string WithPort(const std::string& address, std::string_view usual) {
  return PortOf(address).empty() ? fmt::format("{}:{}", address, usual) : address;
}

bool IsHdfs(const Url& url) { return url.scheme.ends_with("hdfs"); }

// Empty unless it is a cluster.
Url DefaultCluster(const HadoopConfiguration& configuration) {
  const auto text = configuration.Get("fs.defaultFS");
  const std::string name = text ? *text : configuration.Get("fs.default.name").value_or("");
  return name.find("hdfs://") == std::string::npos ? Url{} : ParseUrl(name);
}

void AddNameNode(const HadoopConfiguration& configuration, const std::string& service, const std::string& suffix,
                 const std::string& usual_rpc, std::vector<NameNode>& nodes) {
  const std::string rpc = configuration.Get("dfs.namenode.rpc-address" + suffix).value_or(usual_rpc);
  const auto web_address = [&](const std::string& key, std::string_view port) {
    const std::string address =
        WithPort(configuration.Get(key + suffix).value_or(configuration.Get(key).value_or("0.0.0.0")), port);
    // A server that listens on every interface is reached at its RPC host.
    return HostOf(address) == "0.0.0.0" ? HostOf(rpc) + PortOf(address) : address;
  };
  const NameNode node{service, WithPort(rpc, kRpcPort), web_address("dfs.namenode.http-address", kHttpPort),
                      web_address("dfs.namenode.https-address", kHttpsPort)};
  if (!HostOf(node.http).empty() || !HostOf(node.https).empty()) nodes.push_back(node);
}

std::vector<NameNode> ConfiguredNameNodes(const HadoopConfiguration& configuration) {
  std::vector<NameNode> nodes;
  const std::vector<std::string> services = configuration.GetList("dfs.nameservices");
  for (const std::string& service : services) {
    const std::vector<std::string> ids = configuration.GetList("dfs.ha.namenodes." + service);
    for (const std::string& id : ids)
      AddNameNode(configuration, service, fmt::format(".{}.{}", service, id), "", nodes);
    if (ids.empty()) AddNameNode(configuration, service, "." + service, "", nodes);
  }
  const Url usual = DefaultCluster(configuration);
  const bool is_address = usual.scheme == "hdfs" && std::ranges::find(services, usual.authority) == services.end();
  AddNameNode(configuration, "", "", is_address ? usual.authority : "", nodes);
  return nodes;
}

// A NameNode that the configuration lacks is taken to use Hadoop's usual ports.
NameNode NameNodeAt(const Url& url) {
  const std::string host = HostOf(url.authority);
  return {.rpc = WithPort(url.scheme == "hdfs" ? url.authority : host, kRpcPort),
          .http = WithPort(url.scheme == "webhdfs" ? url.authority : host, kHttpPort),
          .https = WithPort(url.scheme == "swebhdfs" ? url.authority : host, kHttpsPort)};
}

const std::string& AddressFor(const std::string& scheme, const NameNode& node) {
  if (scheme == "hdfs") return node.rpc;
  return scheme == "webhdfs" ? node.http : node.https;
}

// The one that the URL gives the address of, if it does, comes first.
std::vector<NameNode> NameNodesOf(const Url& url, const HadoopConfiguration& configuration) {
  std::vector<NameNode> nodes = ConfiguredNameNodes(configuration);
  std::string service = url.authority;
  if (std::ranges::find(nodes, service, &NameNode::service) == nodes.end()) {
    const std::vector<std::string> services = configuration.GetList("dfs.nameservices");
    if (std::ranges::find(services, service) != services.end()) {
      throw Error(sqlstate::kBadParameter, "Hadoop's configuration gives the name service {} no NameNode", service);
    }
    const NameNode named = NameNodeAt(url);
    const auto match = std::ranges::find_if(nodes, [&](const NameNode& node) {
      return IsSameAddress(AddressFor(url.scheme, node), AddressFor(url.scheme, named));
    });
    if (match == nodes.end()) return {named};
    service = match->service;
    std::iter_swap(nodes.begin(), match);
  }
  std::erase_if(nodes, [&](const NameNode& node) { return node.service != service; });
  return nodes;
}

}  // namespace

// The lowest of the host's addresses, IPv4 before IPv6, since their order may change from one look-up to the next.
std::string ResolveAddress(const std::string& address) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(HostOf(address).c_str(), nullptr, &hints, &found) != 0) return address;
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  std::vector<std::string> hosts;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> host{};
    getnameinfo(each->ai_addr, each->ai_addrlen, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
    hosts.push_back(each->ai_family == AF_INET6 ? fmt::format("[{}]", host.data()) : host.data());
  }
  return std::ranges::min(hosts) + PortOf(address);
}

bool IsSameAddress(const std::string& one, const std::string& other) {
  return one == other || (PortOf(one) == PortOf(other) && ResolveAddress(one) == ResolveAddress(other));
}

NameNodes FindNameNodes(const Url& url, const HadoopConfiguration& configuration) {
  Url named = url.authority.empty() ? DefaultCluster(configuration) : url;
  if (!IsHdfs(named) || named.authority.empty()) {
    throw Error(sqlstate::kBadParameter,
                "{} names no NameNode, and neither does fs.defaultFS in HADOOP_CONF_DIR or HADOOP_HOME", ToString(url));
  }
  const bool is_tls = url.scheme == "swebhdfs" || named.scheme == "swebhdfs" ||
                      (url.scheme == "hdfs" && configuration.Get("dfs.http.policy") == "HTTPS_ONLY");
  const std::vector<NameNode> nodes = NameNodesOf(named, configuration);
  NameNodes found{.identity = nodes[0].service};
  if (found.identity.empty()) found.identity = ResolveAddress(nodes[0].http);
  const bool has_rpc = url.scheme == "hdfs" && named.scheme == "hdfs" && !is_tls &&
                       std::ranges::none_of(nodes, [](const NameNode& node) { return HostOf(node.rpc).empty(); });
  for (const NameNode& node : nodes) {
    if (has_rpc) found.rpc_addresses.push_back(node.rpc);
    found.web_roots.push_back(is_tls ? "https://" + node.https : "http://" + node.http);
    found.addresses.insert(found.addresses.end(), {node.rpc, node.http, node.https});
  }
  return found;
}

}  // namespace fulmar::store
