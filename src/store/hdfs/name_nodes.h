#pragma once

#include <string>
#include <vector>

#include "store/hdfs/hadoop_configuration.h"
#include "store/url.h"

namespace fulmar::store {

// The NameNodes of one name space, of which one is active.
struct NameNodes {
  // The same however a URL spells the cluster: its name service if it has one, and otherwise an address.
  std::string identity;
  std::vector<std::string> web_roots;  // As in "https://host:9871", in the order in which to try them.
  // In the same order. None if the URL or the configuration asks for WebHDFS or for TLS, or gives none.
  std::vector<std::string> rpc_addresses;
  std::vector<std::string> addresses;  // Each "host:port" that is known for them. The first is for RPC.
};

// Those that an hdfs, webhdfs or swebhdfs URL names. May look up host names. Throws sqlstate::kBadParameter.
NameNodes FindNameNodes(const Url& url, const HadoopConfiguration& configuration);

// "host:port" with a number for its host, if it can be looked up.
std::string ResolveAddress(const std::string& address);
// Whether two texts of the form "host:port" lead to the same place.
bool IsSameAddress(const std::string& one, const std::string& other);

}  // namespace fulmar::store
