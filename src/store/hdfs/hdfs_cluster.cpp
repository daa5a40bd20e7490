#include "store/hdfs/hdfs_cluster.h"

#include "base/letter_case.h"

namespace fulmar::store {
namespace {

// The native protocols are spoken without SASL, which Kerberos, tokens and encryption on the wire all need.
bool AllowsNativeProtocols(const HadoopConfiguration& configuration) {
  const std::string authentication = configuration.Get("hadoop.security.authentication").value_or("simple");
  return configuration.GetFlag("fulmar.hdfs.native", true) && AsciiLower(authentication) == "simple" &&
         !configuration.GetFlag("dfs.encrypt.data.transfer", false);
}

}  // namespace

HdfsCluster::HdfsCluster(const Url& url, const HadoopConfiguration& configuration,
                         const std::shared_ptr<Retrier>& retrier)
    : client_(url, configuration, retrier) {
  const std::vector<std::string>& addresses = client_.Cluster().rpc_addresses;
  if (addresses.empty() || !client_.Token().empty() || !AllowsNativeProtocols(configuration)) return;
  native_ = std::make_unique<NativeCalls>(url, addresses, configuration, *retrier);
  choice_ = Choice::kOpen;
}

NativeCalls* HdfsCluster::Native() {
  // Threads that come at once each ask, rather than wait in turn for a cluster that is down.
  if (choice_ == Choice::kOpen) choice_ = native_->Greet() ? Choice::kNative : Choice::kWeb;
  return choice_ == Choice::kNative ? native_.get() : nullptr;
}

HdfsCalls& HdfsCluster::Calls() {
  if (NativeCalls* native = Native()) return *native;
  return web_;
}

}  // namespace fulmar::store
